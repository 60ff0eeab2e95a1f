package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Scrape is one reading of a /metrics page, by family.
type Scrape map[string]*dto.MetricFamily

// ReadMetrics scrapes a URL.
func ReadMetrics(ctx context.Context, c *http.Client, url string) (Scrape, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(response.Body)
}

// Sum adds up the counters or gauges of a family that have each of the given label values.
func (s Scrape) Sum(name string, values ...string) (sum float64) {
	for _, metric := range s[name].GetMetric() {
		if !slices.ContainsFunc(values, func(value string) bool { return !hasLabel(metric, value) }) {
			sum += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return sum
}

func hasLabel(metric *dto.Metric, value string) bool {
	return slices.ContainsFunc(metric.Label, func(l *dto.LabelPair) bool { return l.GetValue() == value })
}
