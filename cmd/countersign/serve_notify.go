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
	if s.member() {
		return notify.SetupMember(s.manager)
	}
	return notify.Setup(s.manager, s.channelsOf(s.clusterName)...)
}

func (s *server) channelsOf(cluster string) (channels []notify.Channel) {
	for _, channel := range s.channels {
		channels = append(channels, channel(cluster))
	}
	return channels
}
