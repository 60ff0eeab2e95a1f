// Package manifest reads files of Proposals and patches.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/countersign/countersign/api/v1alpha1"
)

// kubexVersion has patch kinds with the same names and fields as ours.
const kubexVersion = "rightsizing.kubex.ai/v1alpha1"

// Document is one Proposal or patch of a file.
type Document struct {
	// Source says where the document stands, for messages: "change.yaml, line 12".
	Source string
	// Kind is the kind that was written: Proposal, ObjectPatch or ClusterObjectPatch.
	Kind string
	// Proposal is ready to be created, once it has a namespace. A patch is wrapped in a Proposal of
	// its own, with a generated name. What a server added to an exported object is left out.
	Proposal *v1alpha1.Proposal
}

// ReadFiles reads each file in turn; "-" is stdin. An ObjectPatch that names no namespace gets the given one.
func ReadFiles(paths []string, stdin io.Reader, namespace string) ([]Document, error) {
	var all []Document
	for _, path := range paths {
		documents, err := readFile(path, stdin, namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
	}
	return all, nil
}

func readFile(path string, stdin io.Reader, namespace string) ([]Document, error) {
	if path == "-" {
		return Read(stdin, "standard input", namespace)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file, path, namespace)
}

// Read reads YAML or JSON: one or more documents, Lists included. name stands for the input in errors.
// It returns at least one document, and none if any is faulty.
func Read(input io.Reader, name, namespace string) ([]Document, error) {
	values, err := split(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r := reader{namespace: namespace}
	for _, v := range values {
		r.add(v.json, fmt.Sprintf("%s, line %d", name, v.line), true)
	}
	if r.count > maxDocuments {
		return nil, fmt.Errorf("%s holds more documents than the limit of %d", name, maxDocuments)
	}
	if more := len(r.faults) - maxFaults; more > 0 {
		r.faults = append(r.faults[:maxFaults], fmt.Errorf("and %d more faults", more))
	}
	if err := errors.Join(r.faults...); err != nil {
		return nil, err
	}
	if len(r.documents) == 0 {
		return nil, fmt.Errorf("%s holds no Proposal and no patch", name)
	}
	return r.documents, nil
}

// Value reads one YAML or JSON value, such as a patch given on the command line, as JSON.
func Value(input io.Reader) (json.RawMessage, error) {
	values, err := split(input)
	if err != nil {
		return nil, err
	}
	if len(values) != 1 {
		return nil, fmt.Errorf("it must hold one YAML or JSON value, and holds %d", len(values))
	}
	return values[0].json, nil
}

// Objects reads objects of any kind as JSON, with the items of a List in its place.
func Objects(input io.Reader) (objects []json.RawMessage, err error) {
	values, err := split(input)
	if err != nil {
		return nil, err
	}
	for _, v := range values {
		items, isList, err := itemsOf(v.json)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", v.line, err)
		} else if !isList {
			items = []json.RawMessage{v.json}
		}
		objects = append(objects, items...)
	}
	return objects, nil
}

// Decode fills into from JSON. Each unknown field is an error that names its path.
func Decode(raw json.RawMessage, into any) error {
	faults, err := kjson.UnmarshalStrict(raw, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrongType(wrong)
	}
	if err != nil || len(faults) == 0 {
		return err
	}
	names := make([]string, len(faults))
	for i, fault := range faults {
		names[i] = fault.Error()
	}
	return errors.New(strings.Join(names, ", "))
}

type reader struct {
	namespace string
	documents []Document
	faults    []error
	// count is of documents and items, sound or not.
	count int
}

func (r *reader) add(raw json.RawMessage, source string, outermost bool) {
	items, isList, err := itemsOf(raw)
	if !isList || !outermost {
		r.count++
	}
	if r.count > maxDocuments {
		return
	}
	if isList && !outermost {
		err = errors.New("a List cannot hold another List")
	}
	if err == nil && !isList {
		var document Document
		document, err = convert(raw, r.namespace)
		document.Source = source
		r.documents = append(r.documents, document)
	}
	if err != nil {
		r.faults = append(r.faults, fmt.Errorf("%s: %w", source, err))
		return
	}
	for i, item := range items {
		r.add(item, fmt.Sprintf("%s, item %d", source, i+1), false)
	}
}

// itemsOf returns the items of a List, of a typed list such as ProposalList, or of a bare array.
func itemsOf(raw json.RawMessage) (items []json.RawMessage, isList bool, err error) {
	if raw[0] == '[' {
		err = Decode(raw, &items)
		return items, true, err
	}
	var list struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta   `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(raw, &list.TypeMeta) == nil && strings.HasSuffix(list.Kind, "List") {
		err = Decode(raw, &list)
		return list.Items, true, err
	}
	return nil, false, nil
}
