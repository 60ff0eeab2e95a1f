package trace

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// A template is rewritten so that it renders what it did, and calls the recorder on its way.

var (
	firstField = regexp.MustCompile(`^(?:\s*#.*\n)*[\s-]*([\w./-]+):`)
	// copiers may return a map that is not one of the values, but holds what some of them do.
	copiers = regexp.MustCompile(`^(must)?([dD]eepCopy|[mM]erge|[mM]ergeOverwrite|omit|pick|[fF]romYaml|[fF]romJson|default|coalesce|dig)$`)
)

// site is a text or a pipeline in a template.
type site struct {
	file   string
	offset int
	// names are the dot and the variables that are visible.
	names []string
	text  string

	prints, ranges, reassigns bool
	// binds are the variables, and the dot, that stand for what the pipeline reads.
	binds []string
	// guards is the field with which the body of a condition starts.
	guards string
}

// access is an operand: a chain of members from the dot, a variable or a pipeline.
type access struct {
	chain []string
	// binding is the variable or dot that is used whole.
	binding   string
	continues bool // from a pipeline
	operand   *Operand
}

// rewriter rewrites one tree of a file.
type rewriter struct {
	*Recorder
	file, source, tree string
	out                *strings.Builder

	names []string
	dot   string
	// tested are the operands of the conditions around, by their text.
	tested map[string]*Operand
}

// Instrument returns a template that reports to the recorder. One that does not parse is left for Helm to refuse.
func (r *Recorder) Instrument(file, source string) string {
	trees, top := map[string]*parse.Tree{}, parse.New(file)
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(source, "", "", trees); err != nil {
		return source
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		if name != file {
			fmt.Fprintf(&out, "{{define %q}}", name)
		}
		if !parse.IsEmptyTree(trees[name].Root) { // An empty definition does not replace another.
			fmt.Fprintf(&out, "{{traceCall %q}}", name)
		}
		rewriter{Recorder: r, file: file, source: source, tree: name, out: &out, names: []string{".", "$"}}.list(trees[name].Root)
		if name != file {
			out.WriteString("{{end}}")
		}
	}
	return out.String()
}

func (w rewriter) list(list *parse.ListNode) {
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			fmt.Fprintf(w.out, "{{traceText %s}}", w.visit(&site{offset: int(n.Pos), text: string(n.Text)}))
		case *parse.ActionNode:
			fmt.Fprintf(w.out, "{{%s}}", w.action(&site{prints: len(n.Pipe.Decl) == 0}, n.Pipe))
			w = w.declaring(n.Pipe)
		case *parse.TemplateNode:
			data := "nil"
			if n.Pipe != nil {
				data = w.pipeline(n.Pipe)
			}
			fmt.Fprintf(w.out, "{{traceLeave (traceEnter %s) (include %q %s)}}", w.visit(&site{prints: true}), n.Name, data)
		case *parse.IfNode:
			w.branch("if", &n.BranchNode)
		case *parse.WithNode:
			w.branch("with", &n.BranchNode)
		case *parse.RangeNode:
			w.branch("range", &n.BranchNode)
		default:
			w.out.WriteString(node.String())
		}
	}
}

// visit registers a site, and returns the arguments that tell the recorder of it.
func (w rewriter) visit(s *site) string {
	s.file, s.names = w.file, w.names
	w.sites = append(w.sites, s)
	return fmt.Sprint(len(w.sites)-1, " ", strings.Join(s.names, " "))
}

func (w rewriter) declaring(pipe *parse.PipeNode) rewriter {
	for _, variable := range pipe.Decl {
		if name := variable.Ident[0]; name != "$_" && !slices.Contains(w.names, name) {
			w.names = append(slices.Clip(w.names), name)
		}
	}
	return w
}

func (w rewriter) branch(keyword string, n *parse.BranchNode) {
	s, body := &site{ranges: keyword == "range"}, w.declaring(n.Pipe)
	if len(n.List.Nodes) > 0 && n.List.Nodes[0].Type() == parse.NodeText {
		if match := firstField.FindStringSubmatch(n.List.Nodes[0].String()); match != nil {
			s.guards = match[1]
		}
	}
	if keyword != "if" {
		body.dot = fmt.Sprint(".", len(w.sites))
		s.binds = []string{body.dot}
	}
	first := len(w.accesses)
	fmt.Fprintf(w.out, "{{%s %s}}", keyword, w.action(s, n.Pipe))
	body.tested = map[string]*Operand{}
	for _, a := range w.accesses[first:] {
		if a.operand != nil {
			body.tested[a.operand.Text] = a.operand
		}
	}
	body.list(n.List)
	if n.ElseList != nil {
		w.out.WriteString("{{else}}")
		w.list(n.ElseList)
	}
	w.out.WriteString("{{end}}")
}

func (w rewriter) action(s *site, pipe *parse.PipeNode) string {
	var declared []string
	for _, variable := range pipe.Decl {
		declared, s.binds = append(declared, variable.Ident[0]), append(s.binds, w.tree+variable.Ident[0])
	}
	call := fmt.Sprintf("traceLeave (traceEnter %s) %s", w.visit(s), w.pipeline(pipe))
	switch s.reassigns = pipe.IsAssign; {
	case declared == nil:
		return call
	case pipe.IsAssign:
		return strings.Join(declared, ", ") + " = " + call
	}
	return strings.Join(declared, ", ") + " := " + call
}

// pipeline returns a pipeline's commands in parentheses.
func (w rewriter) pipeline(pipe *parse.PipeNode) string {
	var commands []string
	copies, merges := false, false
	for i, command := range pipe.Cmds {
		commands = append(commands, w.command(command, i > 0))
		if name := command.Args[0].String(); copiers.MatchString(name) {
			copies, merges = true, merges || strings.Contains(strings.ToLower(name), "merge")
		}
	}
	text := "(" + strings.Join(commands, " | ") + ")"
	if copies {
		return fmt.Sprintf("(traceCopy traceMark %t %s)", merges, text)
	}
	return text
}

func (w rewriter) command(command *parse.CommandNode, piped bool) string {
	var words []string
	for _, argument := range command.Args {
		words = append(words, w.argument(argument, !piped && len(command.Args) == 1))
	}
	last := len(words) - 1
	look := func(keys []string, in string) string { return "traceLook " + strings.Join(keys, " ") + " " + in }
	switch name := command.Args[0].String(); {
	case last == 0 && piped && strings.HasSuffix(name, ".Files.Get"):
		return "traceFile | " + words[0]
	case last == 0:
	case strings.HasSuffix(name, ".Files.Get"):
		words[1] = "(traceFile " + words[1] + ")"
	case name == "tpl":
		words[1] = "(traceTemplate " + words[1] + ")"
	case name == "index", name == "get", name == "hasKey":
		words[1] = "(" + look(words[2:], words[1]) + ")"
	case name == "pluck":
		for i := 2; i <= last; i++ {
			words[i] = "(" + look(words[1:2], words[i]) + ")"
		}
	case name == "dig" && piped:
		return look(words[1:last], "| ") + strings.Join(words, " ")
	case name == "dig" && last > 2:
		words[last] = "(" + look(words[1:last-1], words[last]) + ")"
	}
	return strings.Join(words, " ")
}

func (w rewriter) argument(node parse.Node, alone bool) string {
	var a access
	base := "."
	switch n := node.(type) {
	case *parse.PipeNode:
		if len(n.Decl) > 0 {
			return "(" + n.String() + ")"
		}
		return w.pipeline(n)
	case *parse.DotNode:
		a.binding = w.dot
	case *parse.FieldNode:
		a.chain, a.operand = n.Ident, w.operand(n, alone)
	case *parse.VariableNode:
		if base, a.chain = n.Ident[0], n.Ident[1:]; len(a.chain) == 0 {
			a.binding = w.tree + base
		} else {
			a.operand = w.operand(n, alone)
		}
	case *parse.ChainNode:
		base, a.chain, a.continues = w.argument(n.Node, false), n.Field, true
	default:
		return node.String()
	}
	w.accesses = append(w.accesses, a)
	return strings.Join(append([]string{fmt.Sprintf("(traceRead %d %s)", len(w.accesses)-1, base)}, a.chain...), ".")
}

func (w rewriter) operand(node parse.Node, alone bool) *Operand {
	// The parser places a chain at its second member.
	text := node.String()
	use := Use{Offset: strings.LastIndex(w.source[:min(int(node.Position())+len(text), len(w.source))], text), Alone: alone}
	if use.Offset < 0 {
		return nil
	}
	if tested := w.tested[text]; tested != nil {
		tested.Uses = append(tested.Uses, use)
		return tested
	}
	return &Operand{Text: text, Uses: []Use{use}}
}
