package main

import (
	"github.com/spf13/cobra"

	"clbatch/internal/outline"
)

func outlineCommand() *cobra.Command {
	return &cobra.Command{
		Use:    outline.Command,
		Short:  "Parse tables for their shapes; clbatch starts this itself",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return outline.Serve() },
	}
}
