// Broken stands in for a component that a bad patch has broken: it crashes, or with HANG set it never serves.
package main

import (
	"os"
	"time"
)

func main() {
	if os.Getenv("HANG") != "" {
		println("waiting for a cache that will never sync")
		time.Sleep(time.Hour)
	}
	panic("a bad patch")
}
