//go:build !unix

package worker

import "os/exec"

// cancelWithChildren leaves the default, which kills only the command itself.
func cancelWithChildren(*exec.Cmd) {}
