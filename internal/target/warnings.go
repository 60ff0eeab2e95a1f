package target

import (
	"context"
	"slices"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/internal/text/clip"
)

// The bounds on the warnings of one request, which a webhook may have written.
const (
	maxWarnings = 5
	warningRoom = 300
)

type warningsKey struct{}

// CollectWarnings returns a context whose requests add the API server's warnings to a list. They must be made one at
// a time, by a client of a config from WithWarnings.
func CollectWarnings(ctx context.Context, list *[]string) context.Context {
	return context.WithValue(ctx, warningsKey{}, list)
}

// WithWarnings returns a copy of a config that serves CollectWarnings, and logs all other warnings.
func WithWarnings(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = collector{log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{})}
	return config
}

type collector struct {
	others rest.WarningHandlerWithContext
}

func (c collector) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	list, wanted := ctx.Value(warningsKey{}).(*[]string)
	if !wanted {
		c.others.HandleWarningHeaderWithContext(ctx, code, agent, text)
		return
	}
	if warning := "The API server warns: " + clip.Text(text, warningRoom); len(*list) < maxWarnings && !slices.Contains(*list, warning) {
		*list = append(*list, warning)
	}
}
