// Package hold runs the patch controller and the hold's webhook, as config/webhook configures it, on a real API server.
package hold
