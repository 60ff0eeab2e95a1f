package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/countersign/countersign/controllers/notify"
)

// notifyPart runs the channels that earlier parts have added. It has no settings.
type notifyPart struct{}

func (notifyPart) addFlags(*pflag.FlagSet) {}

func (notifyPart) check() error { return nil }

func (notifyPart) wire(_ context.Context, s *server) error {
	return notify.Setup(s.manager, s.channels...)
}
