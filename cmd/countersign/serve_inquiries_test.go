package main

import (
	"errors"
	"testing"

	"github.com/countersign/countersign/controllers/inquiry"
)

// findings returns what doctor would find fault with.
func findings(t *testing.T, probes []inquiry.Probe) (err error) {
	for _, probe := range probes {
		err = errors.Join(err, probe.Try(t.Context()))
	}
	return err
}
