package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// Confirm asks the person at the terminal, and returns nil only for a yes. Commands that call it have --yes.
func Confirm(cmd *cobra.Command, question string) error {
	keyboard, ok := cmd.InOrStdin().(*os.File)
	if !ok || !IsTerminal(keyboard) || !IsTerminal(cmd.OutOrStdout()) {
		return Usagef("nothing was done, as there is no terminal to ask at: give --yes")
	}
	fmt.Fprint(cmd.OutOrStdout(), Line(question), " [y/N] ")
	// A read cannot be called off, so a signal leaves it behind.
	replies := make(chan string, 1)
	go func() {
		reply, _ := bufio.NewReader(keyboard).ReadString('\n')
		replies <- strings.ToLower(strings.TrimSpace(reply))
	}()
	select {
	case <-cmd.Context().Done():
		fmt.Fprintln(cmd.OutOrStdout())
		return Exit(ExitInterrupted, errors.New("nothing was done"))
	case reply := <-replies:
		if reply != "y" && reply != "yes" {
			return Exit(ExitNo, errors.New("nothing was done"))
		}
		return nil
	}
}
