package main

import (
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"clbatch/devicepool"
	"clbatch/devicepool/worker"
)

func workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    devicepool.WorkerCommand,
		Short:  "Drive one device; clbatch starts this itself",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			os.Stderr.WriteString(worker.Main().Error() + "\n")
			syscall.Exit(exitFailed) // without the drivers' exit handlers, which wait for kernels
		},
	}
}
