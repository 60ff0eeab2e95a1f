package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/homedir"

	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/internal/ui/cli"
)

// section is the questions about one thing.
type section struct {
	// skip, if set, is true when earlier answers leave no use for the section.
	skip func() bool
	// note, if set, says what to do elsewhere to get the answers. It is empty while an answer that it needs is missing.
	note      func() ([]string, error)
	questions []*question
}

// question is one setting, which a flag or a person gives.
type question struct {
	flag, usage string
	// prompt is what a person is asked. Without one, they are asked only if the flag or the fallback will not do.
	prompt string
	// fallback, if set, gives the answer for someone who gives none.
	fallback func() string
	// optional lets the answer be empty.
	optional bool
	// repeatable lets the flag be given several times.
	repeatable bool
	// secret is typed without an echo. Its flag names a file, since a command line is kept in the shell's history.
	secret  bool
	choices []string
	// take checks an answer, and keeps it if it is good.
	take func(string) error

	given []string
}

var errMissing = errors.New("an answer is needed")

func (q *question) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&q.given, q.flag, nil, q.usage)
	if q.choices != nil {
		// Registration fails only for a flag that does not exist.
		_ = cmd.RegisterFlagCompletionFunc(q.flag, cobra.FixedCompletions(q.choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

// interview settles every question in order. Without a person, it names all flags that are missing or wrong at once.
func interview(ctx context.Context, sections []section, person *terminal, out io.Writer) error {
	var problems []error
	var missing []string
	for _, s := range sections {
		if s.skip != nil && s.skip() {
			continue
		}
		if err := s.printNote(out); err != nil {
			return err
		}
		for _, q := range s.questions {
			if person != nil {
				if err := q.settleWith(ctx, person); err != nil {
					return err
				}
			} else if err := q.settle(); errors.Is(err, errMissing) {
				missing = append(missing, "--"+q.flag)
			} else if err != nil {
				problems = append(problems, fmt.Errorf("--%s: %w", q.flag, err))
			}
		}
	}
	if missing != nil {
		problems = append(problems, fmt.Errorf("there is no terminal to ask at, so give %s", strings.Join(missing, ", ")))
	}
	return cli.Exit(cli.ExitUsage, errors.Join(problems...))
}

func (s section) printNote(out io.Writer) error {
	if s.note == nil {
		return nil
	}
	lines, err := s.note()
	if err != nil || len(lines) == 0 {
		return err
	}
	t := cli.NewText(out)
	t.Row(cli.Plain)
	t.Row(cli.Bold, lines[0])
	for _, line := range lines[1:] {
		t.Row(cli.Plain, "  "+line)
	}
	return t.Flush()
}

// settle takes the flag, or else the fallback.
func (q *question) settle() error {
	if len(q.given) == 0 {
		return q.answer(q.suggestion())
	}
	if len(q.given) > 1 && !q.repeatable {
		return errors.New("give it only once")
	}
	for _, value := range q.given {
		var err error
		if q.secret && value != "" {
			if value, err = readSecret(value); err != nil {
				return err
			}
		}
		if err := q.answer(value); err != nil {
			return err
		}
	}
	return nil
}

// settleWith asks until it has a good answer. A wrong flag is asked for too, so that earlier answers are not lost.
func (q *question) settleWith(ctx context.Context, person *terminal) error {
	if len(q.given) > 0 || q.prompt == "" {
		err := q.settle()
		if err == nil {
			return nil
		}
		person.say(fmt.Sprintf("--%s: %v.", q.flag, err))
	}
	prompt, suggestion := cmp.Or(q.prompt, "--"+q.flag), q.suggestion()
	if suggestion != "" {
		prompt += " [" + suggestion + "]"
	}
	for {
		reply, err := person.ask(ctx, prompt+": ", q.secret)
		if err != nil {
			return err
		}
		if err = q.answer(cmp.Or(reply, suggestion)); err == nil {
			return nil
		}
		person.say(fmt.Sprintf("  Try again: %v.", err))
	}
}

func (q *question) suggestion() string {
	if q.fallback == nil {
		return ""
	}
	return q.fallback()
}

func (q *question) answer(value string) error {
	switch value = strings.TrimSpace(value); {
	case value == "" && !q.optional:
		return errMissing
	case cli.Line(value) != value:
		return errors.New("it holds a line break, or a character that cannot be seen")
	}
	return q.take(value)
}

// readSecret reads a credential as the server will. No shell has seen a path that is typed at a prompt.
func readSecret(path string) (string, error) {
	if below, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(homedir.HomeDir(), below)
	}
	secret, err := secretfile.File(path).Read()
	return strings.TrimPrefix(secret, "\ufeff"), err
}

// anyGiven returns the first flag of the questions that was given, or "".
func anyGiven(questions ...*question) string {
	if i := slices.IndexFunc(questions, func(q *question) bool { return len(q.given) > 0 }); i >= 0 {
		return "--" + questions[i].flag
	}
	return ""
}
