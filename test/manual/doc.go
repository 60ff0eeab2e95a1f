// Package manual checks the Markdown pages: their links, their examples, and the API reference against the CRDs.
package manual
