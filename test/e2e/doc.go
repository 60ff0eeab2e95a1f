// Package e2e tests the real program in the sandbox, under the RBAC and webhook that it ships with.
package e2e
