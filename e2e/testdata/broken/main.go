// Broken stands in for a component that a bad patch has broken. It crashes at once, unless one of these is set:
//
//	HANG                 it never serves
//	ADD_FLAG             it is /real with one more flag
//	CRASH_ON_HOST        it is /real, except on this host
//	CRASH_AFTER_LEADING  it is /real, until it has led for this long
package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func main() {
	if os.Getenv("HANG") != "" {
		println("waiting for a cache that will never sync")
		time.Sleep(time.Hour)
	}
	if flag := os.Getenv("ADD_FLAG"); flag != "" {
		panic(syscall.Exec("/real", append(os.Args, flag), os.Environ()))
	}
	if host, _ := os.Hostname(); os.Getenv("CRASH_ON_HOST") != "" && os.Getenv("CRASH_ON_HOST") != host {
		panic(syscall.Exec("/real", os.Args, os.Environ()))
	}
	if delay, err := time.ParseDuration(os.Getenv("CRASH_AFTER_LEADING")); err == nil {
		runUntilLeading()
		time.Sleep(delay)
	}
	panic("a bad patch")
}

func runUntilLeading() {
	cmd := exec.Command("/real", os.Args[1:]...)
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		panic(err)
	}
	leads := make(chan struct{}, 1)
	go func() {
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if println(lines.Text()); strings.Contains(lines.Text(), "uccessfully acquired lease") {
				leads <- struct{}{}
			}
		}
		os.Exit(1)
	}()
	<-leads
}
