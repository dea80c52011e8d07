package binaries

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// Replank returns the absolute path of the replank that is beside this program, or else on PATH.
func Replank() (string, error) {
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), "replank")); err == nil {
			return beside, nil
		}
	}
	found, err := exec.LookPath("replank")
	if err != nil {
		return "", errors.New("replank must be beside replank-sandbox or on PATH")
	}
	return filepath.Abs(found)
}
