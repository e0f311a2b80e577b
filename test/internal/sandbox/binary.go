package sandbox

import "os"

// StencilBinary returns the path of the stencil program, where a sandbox would find it.
func StencilBinary() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return (&Options{SandboxBinary: self}).stencilBinary()
}
