package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
)

// Layer is one set of values.
type Layer struct {
	// File holds the values, if they are in the checkout.
	File string
	// Frozen is set if an edit of File would not take effect.
	Frozen bool
	// Optional is set if the owner passes over a File that does not exist, so an edit may create it.
	Optional bool
	// Inline is the key under the source's Options that holds the values, if the owner does.
	Inline string
	// Embedded is set if that key holds them as a string.
	Embedded bool
	// ConfigMap holds the values, if they come from one.
	ConfigMap *ValuesRef
	// Text is the values, if they are embedded or in a ConfigMap.
	Text string

	packaged  string // a file of the chart's archive
	defaults  bool   // takes the place of the chart's own values
	encrypted bool   // is for helm-secrets to decrypt
	values    map[string]any
	target    *setting // an entry of valuesFrom with a targetPath
}

// ValuesRef is an entry of a HelmRelease's valuesFrom.
type ValuesRef struct {
	Index     int
	Name, Key string
}

// setting is one --set, --set-string or --set-file.
type setting struct {
	key, file string
	value     string // in the syntax of --set
	asString  bool
}

// given merges the owner's values. The result shares nothing with the cache or the owner.
func (r *Renderer) given(release *Release, files *reader) (map[string]any, error) {
	layers := make([]map[string]any, len(release.Layers))
	for i, layer := range release.Layers {
		var err error
		if layers[i], err = r.layerValues(layer, release, files); err != nil && (!layer.Optional || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("the values in %s: %w", cmp.Or(layer.File, layer.packaged, layer.Inline, "valuesFrom"), err)
		}
		if layer.encrypted && layers[i]["sops"] != nil {
			delete(layers[i], "sops")
			release.skipSchema = true
			release.hide(layers[i], layer.File)
		}
	}
	var given, defaults map[string]any
	for i, layer := range release.Layers {
		switch {
		case layer.target != nil:
			// Flux merges the inline values, which are the last layer, before it sets the path. Where that shares
			// a map with them, the path is set in them too, and so survives their last merge.
			given = loader.MergeMaps(given, layers[len(layers)-1])
			if err := layer.target.into(given, files); err != nil {
				return nil, fmt.Errorf("the targetPath %s: %w", layer.target.key, err)
			}
		case layer.defaults && layers[i] != nil:
			defaults = loader.MergeMaps(defaults, layers[i])
			release.Chart.Values = defaults
		default:
			given = loader.MergeMaps(given, layers[i])
		}
	}
	for _, s := range release.settings {
		if err := s.into(given, files); err != nil {
			return nil, fmt.Errorf("the parameter %s: %w", s.key, err)
		}
	}
	return given, nil
}

// hide puts Unknown in the place of each value that SOPS has encrypted, and returns the result. Keys are plain, and an
// encrypted string is not empty, so templates take the same branches. There is no telling that of a number or a switch.
func (r *Release) hide(value any, file string) any {
	for key, member := range Map(value) {
		Map(value)[key] = r.hide(member, file)
	}
	for i, item := range List(value) {
		List(value)[i] = r.hide(item, file)
	}
	if !strings.HasPrefix(Text(value), "ENC[") {
		return value
	}
	if !strings.HasSuffix(Text(value), "type:str]") {
		r.Unread = "the encrypted file " + file
	}
	return Unknown
}

// layerValues returns a copy of what a layer holds.
func (r *Renderer) layerValues(layer Layer, release *Release, files *reader) (values map[string]any, err error) {
	text := []byte(layer.Text)
	switch {
	case layer.File != "":
		text, err = files.Read(layer.File)
	case layer.packaged != "":
		text, err = packagedFile(release.Chart.Raw, layer.packaged)
	case layer.Text == "":
		return asJSON(layer.values)
	}
	if err == nil {
		values, err = r.cache.values.get(string(text), len(text), func() (map[string]any, error) { return loader.LoadValues(bytes.NewReader(text)) })
	}
	if err != nil {
		return nil, err
	}
	return asJSON(values)
}

func packagedFile(chart []*common.File, name string) ([]byte, error) {
	for _, file := range chart {
		if file.Name == name {
			return file.Data, nil
		}
	}
	return nil, fs.ErrNotExist
}

func (s setting) into(given map[string]any, files *reader) error {
	switch {
	case s.file != "":
		content, err := files.Read(s.file)
		return errors.Join(err, strvals.ParseLiteralInto(s.key+"="+string(content), given))
	case s.asString:
		return strvals.ParseIntoString(s.key+"="+s.value, given)
	}
	return strvals.ParseInto(s.key+"="+s.value, given)
}
