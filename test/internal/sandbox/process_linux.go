package sandbox

import "syscall"

// Pdeathsig follows the thread that started the child. Go ends a thread only
// when a goroutine exits while locked to it, which nothing here does.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
