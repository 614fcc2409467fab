package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"clbatch/configs"
	"clbatch/internal/insight"
	"clbatch/internal/terminal"
)

func init() { commands = append(commands, statusCommand) }

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status [JOB]",
		Short:             "Show how far each job is, during a run or after it",
		Example:           "  clbatch status\n  clbatch status scan7 --json -c /etc/clbatch/config.toml",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	config := configFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var question insight.Question
		if len(args) > 0 {
			question.Job = args[0]
		}
		report, err := askForReport(*config, question)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(report)
		}
		_, err = fmt.Print(terminal.Status(report))
		return err
	}
	return cmd
}

// askForReport asks the run of a config, or the journal that it left.
func askForReport(configPath string, question insight.Question) (*insight.Report, error) {
	config, err := configs.Load(configPath)
	if err != nil {
		return nil, err
	}
	return insight.Ask(config.State, question)
}
