package bench

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

// Profiles is the start of the paths at which a run leaves its profiles.
// It is empty when none are wanted.
type Profiles string

// CPU is the path of a part of the CPU profile. "go tool pprof" joins the parts.
func (p Profiles) CPU(part int) string { return fmt.Sprintf("%s.cpu-%02d.pprof", p, part) }

// Heap is the path of the heap profile.
func (p Profiles) Heap() string { return string(p) + ".heap.pprof" }

// Record does the work, and profiles this process meanwhile if that is wanted.
func (p Profiles) Record(work func() error) error {
	if p == "" {
		return work()
	}
	if err := ProfileCPU(p.CPU(1), work); err != nil {
		return err
	}
	heap, err := os.Create(p.Heap())
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.WriteHeapProfile(heap), heap.Close())
}

// ProfileCPU does the work, and writes a profile even if it fails. With no path it writes none.
func ProfileCPU(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
