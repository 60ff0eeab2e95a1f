package slack

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// node is any Block Kit block, element or text object. The stand-in reads the JSON itself, so
// that it shares no mistake with the app's library.
type node struct {
	Type      string          `json:"type"`
	BlockID   string          `json:"block_id"`
	ActionID  string          `json:"action_id"`
	Text      text            `json:"text"`
	Verbatim  bool            `json:"verbatim"`
	Value     string          `json:"value"`
	URL       string          `json:"url"`
	Fallback  string          `json:"fallback"`
	Style     json.RawMessage `json:"style"`
	Fields    []node          `json:"fields"`
	Elements  []node          `json:"elements"`
	Element   *node           `json:"element"`
	Confirm   *node           `json:"confirm"`
	Title     text            `json:"title"`
	Label     text            `json:"label"`
	Optional  bool            `json:"optional"`
	MaxLength int             `json:"max_length"`
}

// text is a string in a text object or rich text element, and a text object elsewhere.
type text struct {
	Value  string
	Object *node
}

func (t *text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &t.Value) == nil {
		return nil
	}
	if err := json.Unmarshal(data, &t.Object); err != nil {
		return err
	}
	t.Value = t.Object.Text.Value
	return nil
}

func (t text) length() int { return utf8.RuneCountInString(t.Value) }

func walk(nodes []node, visit func(node)) {
	for _, n := range nodes {
		visit(n)
		for _, child := range []*node{n.Text.Object, n.Element} {
			if child != nil {
				walk([]node{*child}, visit)
			}
		}
		walk(n.Fields, visit)
		walk(n.Elements, visit)
	}
}

// maxMessageText is just under the smallest total at which Slack is reported to refuse a message.
const maxMessageText = 11_300

var errTooLong = errors.New("msg_blocks_too_long")

// parseBlocks checks blocks against Block Kit's limits.
func parseBlocks(raw json.RawMessage, maxBlocks int) ([]node, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var blocks []node
	if err := json.Unmarshal(raw, &blocks); err != nil {
		return nil, err
	}
	problems := []error{within("blocks", len(blocks), 0, maxBlocks)}
	total, ids := 0, map[string]bool{}
	for _, block := range blocks {
		if block.BlockID != "" && ids[block.BlockID] {
			problems = append(problems, fmt.Errorf("block_id %q is used twice", block.BlockID))
		}
		ids[block.BlockID] = true
	}
	walk(blocks, func(n node) {
		problems = append(problems, n.check(), within("block_id", len(n.BlockID), 0, 255), within("action_id", len(n.ActionID), 0, 255))
		if n.Text.Object == nil {
			total += n.Text.length()
		}
	})
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if total > maxMessageText {
		return nil, errTooLong
	}
	return blocks, nil
}

func (n node) check() error {
	switch n.Type {
	case "header":
		return within("header text", n.Text.length(), 1, 150)
	case "section":
		problems := []error{within("section fields", len(n.Fields), 0, 10), within("section content", n.Text.length()+len(n.Fields), 1, 3010)}
		for _, field := range n.Fields {
			problems = append(problems, within("field text", field.Text.length(), 1, 2000))
		}
		return errors.Join(problems...)
	case "plain_text", "mrkdwn", "text":
		return within(n.Type, n.Text.length(), 1, 3000)
	case "context":
		return within("context elements", len(n.Elements), 1, 10)
	case "actions":
		ids := map[string]bool{}
		for _, element := range n.Elements {
			if ids[element.ActionID] {
				return fmt.Errorf("action_id %q is used twice in a block", element.ActionID)
			}
			ids[element.ActionID] = true
		}
		return within("actions elements", len(n.Elements), 1, 25)
	case "button":
		err := errors.Join(within("button text", n.Text.length(), 1, 75), within("button value", len(n.Value), 0, 2000), within("button url", len(n.URL), 0, 3000))
		if n.Confirm != nil {
			err = errors.Join(err, within("confirmation text", n.Confirm.Text.length(), 1, 300), within("confirmation title", n.Confirm.Title.length(), 1, 100))
		}
		return err
	case "link":
		return within("link url", len(n.URL), 1, 3000)
	case "rich_text", "rich_text_section", "rich_text_quote", "rich_text_preformatted":
		return within(n.Type+" elements", len(n.Elements), 1, 1000)
	case "input":
		return within("input label", n.Label.length(), 1, 2000)
	case "divider", "date", "plain_text_input", "broadcast", "user":
		return nil
	}
	return fmt.Errorf("unsupported type %q", n.Type)
}

func within(what string, size, least, most int) error {
	if size < least || size > most {
		return fmt.Errorf("%s: %d is not between %d and %d", what, size, least, most)
	}
	return nil
}

var (
	explicitMention = regexp.MustCompile(`<!(channel|here|everyone|subteam)|<@[UW]`)
	bareMention     = regexp.MustCompile(`@(channel|here|everyone)\b`)
)

// mentions reports whether Slack would notify anyone because of the message.
func (m Message) mentions() bool {
	found := explicitMention.MatchString(m.Text)
	walk(m.nodes, func(n node) {
		switch n.Type {
		case "broadcast", "user":
			found = true
		case "mrkdwn":
			found = found || explicitMention.MatchString(n.Text.Value) || !n.Verbatim && bareMention.MatchString(n.Text.Value)
		}
	})
	return found
}
