package main

import (
	"errors"
	"fmt"
	"io"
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
			if err := worker.Main(); err != nil && !errors.Is(err, io.EOF) {
				fmt.Fprintln(os.Stderr, err)
			}
			syscall.Exit(exitFailed) // without the drivers' exit handlers, which wait for kernels
		},
	}
}
