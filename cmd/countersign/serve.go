package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// part is one area of the server, with its own settings.
type part interface {
	addFlags(flags *pflag.FlagSet)
	// check names each missing or wrong flag. It runs before anything is started. It reads no credential and calls no outside
	// service, and nor does wire: those can go bad while the server runs, and the next start must still keep patches up.
	check() error
	// wire adds the part to the server. It may use what earlier parts have added.
	wire(ctx context.Context, s *server) error
}

func serveCommand() *cobra.Command {
	s := &server{}
	log, web, slack := &auditPart{}, &webPart{settings: &s.settings}, &slackPart{settings: &s.settings}
	retired := &retentionPart{}
	github := &githubPart{}
	hosts, owners, remedies := &hostsPart{github: github}, &gitopsPart{}, &remedyPart{}
	parts := []part{
		&s.settings,
		log,
		&allowancePart{},
		&fleetPart{settings: &s.settings},
		&webhookPart{server: s},
		owners,
		web,
		slack,
		github,
		hosts,
		&approvalsPart{},
		patchPart{server: s},
		remedies,
		retired,
		inquiriesPart{log, web, slack, retired, github, hosts, owners, remedies},
		notifyPart{},
	}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the controllers, the admission webhook and the review pages",
		Long:  "Run the controllers, the admission webhook and the review pages.\n\nEach flag can also be set in the environment: --cluster-name as COUNTERSIGN_CLUSTER_NAME.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			problems := []error{readEnvironment(cmd.Flags())}
			for _, p := range parts {
				problems = append(problems, p.check())
			}
			if err := errors.Join(problems...); err != nil {
				return err
			}
			for _, p := range parts {
				if err := p.wire(cmd.Context(), s); err != nil {
					return err
				}
			}
			return s.run(cmd.Context())
		},
	}
	for _, p := range parts {
		p.addFlags(cmd.Flags())
	}
	return cmd
}

// readEnvironment fills the flags that the command line left out.
func readEnvironment(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "COUNTERSIGN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, set := os.LookupEnv(name); set && !flag.Changed {
			if err := flags.Set(flag.Name, value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(problems...)
}

func required[T ~string](flag string, value T) error {
	if value == "" {
		return fmt.Errorf("--%s is required", flag)
	}
	return nil
}

func checkURL(flag, value string) error {
	if value == "" {
		return required(flag, value)
	}
	parsed, err := url.Parse(value)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" {
		return fmt.Errorf("--%s must be a URL such as https://example.com, without credentials or a query", flag)
	}
	return nil
}

func checkAddress(flag, value string) error {
	if _, err := net.ResolveTCPAddr("tcp", value); err != nil || value == "" {
		return fmt.Errorf("--%s must be host:port or :port, not %q", flag, value)
	}
	return nil
}
