//go:build unix

package worker

import (
	"os/exec"
	"syscall"
)

// cancelWithChildren has a cancelled command's whole process group killed, as a plugin is often a script.
func cancelWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
