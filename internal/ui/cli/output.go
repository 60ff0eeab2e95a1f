package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/text/glyph"
)

// The formats of -o. Without the flag, a command prints text.
const (
	JSON = "json"
	YAML = "yaml"
	Wide = "wide"
	Name = "name"
)

// Output is the value of -o.
type Output struct {
	format  string
	formats []string
}

// AddOutputFlag gives a command -o, with json, yaml and the further formats given.
func AddOutputFlag(cmd *cobra.Command, further ...string) *Output {
	o := &Output{formats: append([]string{JSON, YAML}, further...)}
	cmd.Flags().VarP(o, "output", "o", "print as "+strings.Join(o.formats, ", "))
	// Registration fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.formats, cobra.ShellCompDirectiveNoFileComp))
	return o
}

// String returns the format, which is empty for text.
func (o *Output) String() string { return o.format }

// Type implements pflag.Value.
func (o *Output) Type() string { return "format" }

// Set implements pflag.Value.
func (o *Output) Set(format string) error {
	if !slices.Contains(o.formats, format) {
		return fmt.Errorf("use one of %s", strings.Join(o.formats, ", "))
	}
	o.format = format
	return nil
}

// Structured reports whether JSON or YAML was asked for.
func (o *Output) Structured() bool { return o.format == JSON || o.format == YAML }

// Print writes value as JSON or YAML if one was asked for, and otherwise calls text.
func (o *Output) Print(w io.Writer, value any, text func(*Text)) error {
	if !o.Structured() {
		t := NewText(w)
		text(t)
		return t.Flush()
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	if o.format == JSON {
		_, err := io.WriteString(w, escapeJSON(encoded.String()))
		return err
	}
	// The YAML parser refuses raw control characters, and the emitter escapes them again.
	converted, err := yaml.JSONToYAML([]byte(escapeJSON(encoded.String())))
	if err == nil {
		_, err = w.Write(converted)
	}
	return err
}

// escapeJSON escapes what JSON allows in a string but a terminal would obey, such as C1 controls.
func escapeJSON(text string) string {
	return glyph.Spell(text, func(r rune) bool { return r == '\n' || unicode.IsGraphic(r) }, func(r rune) string {
		if utf16.RuneLen(r) > 1 { // YAML takes no surrogate pairs, and JSON no other form.
			return string(r)
		}
		return glyph.Escape(r)
	})
}
