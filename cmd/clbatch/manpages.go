//go:build manpages

package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// The build tag keeps the Markdown libraries out of the shipped binary.
func init() { commands = append(commands, manpagesCommand) }

func manpagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "manpages DIR",
		Hidden: true,
		Args:   one("a folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			escapeMarkdown(root)
			return doc.GenManTree(root, &doc.GenManHeader{Source: "clbatch " + root.Version, Manual: "clbatch"}, args[0])
		},
	}
}

// escapeMarkdown keeps the help's plain text from being read as emphasis or as tags.
func escapeMarkdown(cmd *cobra.Command) {
	if cmd.Name() != "completion" { // cobra's own help is Markdown
		cmd.Long = strings.NewReplacer("*", `\*`, "_", `\_`, "<", `\<`).Replace(cmd.Long)
		for _, sub := range cmd.Commands() {
			escapeMarkdown(sub)
		}
	}
}
