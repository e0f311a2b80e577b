package sandbox

import (
	"time"

	"github.com/prometheus/procfs"
)

// Usage is what a process has used since its latest start.
type Usage struct {
	CPU time.Duration
	// Memory is resident anonymous memory, in bytes. It leaves out the pages of
	// the program itself, which for a built-in component hold all the others too.
	Memory uint64
}

// Usage reads the running process's figures from /proc, so it needs Linux.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return Usage{}, err
	}
	return Usage{CPU: time.Duration(stat.CPUTime() * float64(time.Second)), Memory: status.RssAnon}, nil
}
