package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/countersign/countersign/internal/ui/cli"
)

// terminal is a person who can be asked.
type terminal struct {
	fd     int
	screen io.Writer
	editor *term.Terminal
}

// terminalOf returns nil unless a person types the input and sees the questions.
func terminalOf(in io.Reader, screen io.Writer) *terminal {
	keyboard, ok := in.(*os.File)
	if !ok || !cli.IsTerminal(keyboard) || !cli.IsTerminal(screen) {
		return nil
	}
	return &terminal{fd: int(keyboard.Fd()), screen: screen, editor: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, screen}, "")}
}

func (t *terminal) say(line string) { fmt.Fprintln(t.screen, cli.Line(line)) }

func (t *terminal) ask(ctx context.Context, prompt string, secret bool) (string, error) {
	state, err := term.MakeRaw(t.fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(t.fd, state) }()
	if width, height, err := term.GetSize(t.fd); err == nil && width > 0 {
		_ = t.editor.SetSize(width, height)
	}
	// A read cannot be called off, so a signal leaves it behind.
	var reply string
	read := make(chan error, 1)
	go func() {
		var err error
		if secret {
			reply, err = t.editor.ReadPassword(prompt)
		} else {
			t.editor.SetPrompt(prompt)
			reply, err = t.editor.ReadLine()
		}
		read <- err
	}()
	select {
	case <-ctx.Done():
	case err := <-read:
		// Ctrl-C and Ctrl-D both end the input.
		if !errors.Is(err, io.EOF) {
			return strings.TrimSpace(reply), err
		}
	}
	fmt.Fprint(t.screen, "\r\n")
	return "", cli.Exit(cli.ExitInterrupted, errors.New("setup was stopped, and wrote nothing"))
}
