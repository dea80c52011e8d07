package binaries

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// Beside returns the absolute path of a program that is beside this one, or else on PATH.
func Beside(name string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return beside, nil
		}
	}
	found, err := exec.LookPath(name)
	if err != nil {
		return "", errors.New(name + " must be beside replank-sandbox or on PATH")
	}
	return filepath.Abs(found)
}
