package compile

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
)

const (
	// With less than this, the largest packages and the linker spend most of their time collecting.
	leastHeap = 1 << 30
	// Enough for the largest package, AWS's EC2 client. Nearly every other compiler ends before it collects once.
	mostHeap = 4 << 30
)

// resources is the environment that fits the go command to this machine. None of it changes what is built.
var resources = sync.OnceValue(func() []string { return share(available(), runtime.GOMAXPROCS(0)) })

// Parallel is how many compilers or linkers this machine can run at once.
func Parallel() int { return int(compilers(available(), runtime.GOMAXPROCS(0))) }

// usable leaves memory for kubecarry, and for what a heap limit does not count.
func usable(memory uint64) uint64 { return memory - memory/8 }

func compilers(memory uint64, cores int) uint64 {
	return min(uint64(cores), max(usable(memory)/leastHeap, 2)-1)
}

// share divides memory among the compilers and the go command, which reads the same variables. A compiler lives
// for a second, so it collects only when it has used its part. Cores that memory cannot feed are left idle.
func share(memory uint64, cores int) []string {
	count := compilers(memory, cores)
	heap := min(usable(memory)/(count+1), mostHeap)
	return []string{fmt.Sprint("GOMAXPROCS=", count), "GOGC=off", fmt.Sprintf("GOMEMLIMIT=%dMiB", heap>>20)}
}

// available is the memory that is free now, within the cgroup's limit. Where that is unknown, it is all there is.
func available() uint64 {
	memory, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.ApplyFallback(memlimit.FromSystem, memlimit.Limit(4<<30)))()
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
			return min(memory, *info.MemAvailableBytes)
		}
	}
	return memory
}
