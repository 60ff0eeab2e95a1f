package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"
)

// value is one document as JSON, and the line at which it starts.
type value struct {
	json json.RawMessage
	line int
}

// Text returns YAML or JSON of at most limit bytes as UTF-8 with LF line ends. It reports the faults that Read
// finds in any file, for a caller that reads other kinds of object.
func Text(input io.Reader, limit int) ([]byte, error) {
	text, err := readText(input, limit)
	if err == nil {
		_, err = splitText(text, limit)
	}
	return text, err
}

func split(input io.Reader) ([]value, error) {
	text, err := readText(input, MaxSize)
	if err != nil {
		return nil, err
	}
	return splitText(text, MaxSize)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(input io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > limit:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return []byte(lineEnds.Replace(string(text))), nil
}

func splitText(text []byte, limit int) ([]value, error) {
	// YAML takes neither several JSON values in a row nor all of JSON's escapes.
	values, err := splitJSON(text, limit/bytesPerValue+1)
	// YAML would take much faulty JSON, and read NaN or None in it as text.
	if err != nil && (len(values) > 0 || !startsAsJSON.Match(text)) {
		return splitYAML(text, &tally{limit: limit})
	}
	counted := &tally{limit: limit}
	for _, v := range values {
		if err := checkJSON(v.json, counted); err != nil {
			return nil, fmt.Errorf("line %d: %w", v.line, err)
		}
	}
	return values, err
}

var startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// splitJSON returns the values before the first fault, up to a number.
func splitJSON(text []byte, most int) (values []value, err error) {
	line, counted := 1, 0
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) || len(values) == most {
			return values, nil
		} else if err != nil {
			at := len(text)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				at = min(at, int(syntax.Offset))
			}
			return values, fmt.Errorf("line %d: it is not valid JSON: %w", lineAt(text, at), err)
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		values = append(values, value{raw, line})
	}
}

// checkJSON refuses what is past a limit, and what the API server would silently change, such as a repeated key.
func checkJSON(raw json.RawMessage, counted *tally) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := counted.addJSON(decoder, 0); err != nil {
		return err
	}
	repeated, err := kjson.UnmarshalStrict(raw, new(any))
	return errors.Join(append(repeated, err)...)
}

func checkInteger(text string) error {
	if _, err := strconv.ParseInt(text, 10, 64); errors.Is(err, strconv.ErrRange) && integer.MatchString(text) {
		return fmt.Errorf("%.100s does not fit in 64 bits, and Kubernetes would round it; put it in quotes if it is text", text)
	}
	return nil
}

func splitYAML(text []byte, counted *tally) (values []value, err error) {
	if err := checkMarks(text, counted.limit); err != nil {
		return nil, err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w%s", err, likelyCause(text))
		}
		var content any
		if err := retag(&document); err != nil {
			return nil, err
		}
		if err := counted.addYAML(document.Content[0], 0); err != nil {
			return nil, err
		}
		if err := document.Decode(&content); err != nil {
			return nil, err
		}
		if content == nil {
			continue
		}
		v := value{line: document.Content[0].Line}
		if v.json, err = json.Marshal(content); err != nil {
			return nil, fmt.Errorf("line %d: %w", v.line, err)
		}
		values = append(values, v)
	}
}

// slips are what pasting leaves in a file, and what the parser's errors do not name.
var slips = []struct {
	pattern *regexp.Regexp
	what    string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "has a no-break space"},
}

func likelyCause(text []byte) string {
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			return fmt.Sprintf(" (line %d %s)", lineAt(text, at[0]), slip.what)
		}
	}
	return ""
}

var (
	integer  = regexp.MustCompile(`^[-+]?[0-9]+$`)
	oldTrue  = regexp.MustCompile(`^(y|Y|yes|Yes|YES|on|On|ON)$`)
	oldFalse = regexp.MustCompile(`^(n|N|no|No|NO|off|Off|OFF)$`)
)

// retag gives values the meaning that kubectl gives them: a date is text, and yes and no are booleans. Every key is text.
func retag(node *yaml.Node) error {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if child.Kind != yaml.ScalarNode {
				return fmt.Errorf("line %d: a key must be text; is this a template that was not filled in?", child.Line)
			}
			// Such a key lands one level too high, and leaves its parent null, which deletes it.
			if child.Style == 0 && strings.HasPrefix(child.Value, "\u00a0") {
				return fmt.Errorf("line %d is indented with no-break spaces", child.Line)
			}
			if child.Tag != "!!merge" {
				child.Tag = "!!str"
			}
		} else if err := retag(child); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return nil
	}
	switch {
	case node.Tag == "!!timestamp":
		node.Tag = "!!str"
	case oldTrue.MatchString(node.Value), oldFalse.MatchString(node.Value):
		node.Tag, node.Value = "!!bool", strconv.FormatBool(oldTrue.MatchString(node.Value))
	}
	if err := checkInteger(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}
