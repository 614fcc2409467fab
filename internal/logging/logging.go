// Package logging sets up the log.
package logging

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/rs/zerolog"
	"github.com/rs/zerolog/journald"
	"golang.org/x/term"

	"clbatch/configs"
)

func init() { zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000000Z07:00" }

// Log is an open log.
type Log struct {
	zerolog.Logger
	Format string // text, json or journald
	buffer *buffer
}

// Open opens the log that the settings describe. Its lines are written as they come.
func Open(settings configs.Log) (*Log, error) {
	level, err := zerolog.ParseLevel(settings.Level)
	if err != nil {
		return nil, err
	}
	file := os.Stderr
	if settings.File != "" {
		err = os.MkdirAll(filepath.Dir(settings.File), 0o777)
		if err == nil {
			file, err = os.OpenFile(settings.File, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		}
		if err != nil {
			return nil, fmt.Errorf("log.file: %w", err)
		}
	}
	onTerminal := term.IsTerminal(int(file.Fd()))
	log := &Log{Format: settings.Format, buffer: newBuffer(file)}
	if log.Format == "auto" {
		log.Format = "json"
		if underSystemd, _ := journal.StderrIsJournalStream(); onTerminal {
			log.Format = "text"
		} else if underSystemd && file == os.Stderr {
			log.Format = "journald"
		}
	}
	var out io.Writer = log.buffer
	switch log.Format {
	case "text":
		out = textWriter(out, Fancy(file))
	case "journald":
		if !journal.Enabled() {
			return nil, errors.New(`log.format is "journald", but no journal is listening; use "json" or "text"`)
		}
		out = journald.NewJournalDWriter()
	}
	log.Logger = zerolog.New(out).Level(level).With().Timestamp().Logger()
	return log, nil
}

// Flush returns when all lines so far are written.
func (l *Log) Flush() { l.buffer.flush() }

// Divert sends the lines that follow to out.
func (l *Log) Divert(out io.Writer) { l.buffer.divert(out) }

// Fancy reports whether a file is a terminal on which colours and moving bars are welcome.
func Fancy(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Warnings returns a log of warnings and errors, for a terminal that is Fancy.
func Warnings(out io.Writer) zerolog.Logger {
	return zerolog.New(textWriter(out, true)).Level(zerolog.WarnLevel).With().Timestamp().Logger()
}

// textWriter shows only the message, which says all that the fields do.
func textWriter(out io.Writer, colour bool) io.Writer {
	return zerolog.ConsoleWriter{
		Out: out, NoColor: !colour, TimeFormat: time.TimeOnly,
		FormatPrepare: func(line map[string]any) error {
			message, _ := line[zerolog.MessageFieldName].(string)
			when, level := line[zerolog.TimestampFieldName], line[zerolog.LevelFieldName]
			clear(line)
			line[zerolog.TimestampFieldName], line[zerolog.LevelFieldName], line[zerolog.MessageFieldName] = when, level, Printable(message)
			return nil
		},
	}
}

// Printable keeps names and messages from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
