package main

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

// fixedByChart are the flags that the chart's Services, probes and roles depend on.
var fixedByChart = []string{"namespace", "kubeconfig", "leader-elect", "listen-address", "health-address", "metrics-address", "webhook-address", "webhook-dns-name"}

func TestManualHasEveryFlagWithItsDefault(t *testing.T) {
	g := NewWithT(t)
	manual, err := os.ReadFile("../../docs/configuration.md")
	g.Expect(err).NotTo(HaveOccurred())
	documented, actual := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)` \\| ?(?:`([^`]*)`)?[^|]*\\|").FindAllStringSubmatch(string(manual), -1) {
		documented[row[1]] = row[2]
	}
	serveCommand().Flags().VisitAll(func(flag *pflag.Flag) { actual[flag.Name] = strings.Trim(flag.DefValue, "[]") })
	g.Expect(documented).To(BeComparableTo(actual), "docs/configuration.md needs a row for each flag")
}

func TestChartTakesEveryFlag(t *testing.T) {
	g := NewWithT(t)
	var schema struct {
		Properties struct {
			Settings    struct{ Properties map[string]json.RawMessage }
			Credentials struct{ PropertyNames struct{ Enum []string } }
		}
	}
	text, err := os.ReadFile("../../config/chart/values.schema.json")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(text, &schema)).To(Succeed())
	settable := slices.AppendSeq(slices.Clone(fixedByChart), maps.Keys(schema.Properties.Settings.Properties))
	for _, name := range schema.Properties.Credentials.PropertyNames.Enum {
		if !strings.HasSuffix(name, "kubeconfig") {
			name += "-file"
		}
		settable = append(settable, name)
	}
	var flags []string
	serveCommand().Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
	g.Expect(settable).To(ConsistOf(flags), "config/chart/values.schema.json needs each flag under settings or credentials")
}
