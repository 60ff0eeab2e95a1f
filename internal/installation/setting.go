package installation

import "errors"

// Setting is the value of a flag that is on in a new installation, and that an upgraded one opts in to.
// It suits pflag's Var, and its zero value is Auto.
type Setting int

// The settings.
const (
	Auto Setting = iota
	On
	Off
)

// Enabled reports whether the feature runs.
func (s Setting) Enabled(origin Origin) bool { return s == On || s == Auto && origin == New }

// Undecided reports whether the feature is off only because nobody has opted in, which is when to advise it.
func (s Setting) Undecided(origin Origin) bool { return s == Auto && origin != New }

// Set implements pflag.Value. It takes true and false, which is what YAML makes of an unquoted on and off.
func (s *Setting) Set(text string) error {
	switch text {
	case "auto":
		*s = Auto
	case "on", "true":
		*s = On
	case "off", "false":
		*s = Off
	default:
		return errors.New("it must be auto, on or off")
	}
	return nil
}

func (s Setting) String() string { return [...]string{Auto: "auto", On: "on", Off: "off"}[s] }

// Type implements pflag.Value.
func (Setting) Type() string { return "auto|on|off" }
