// Package patch reconciles ClusterObjectPatches and ObjectPatches: it applies what is granted, repairs
// drift, undoes and retires. It is the only code that changes an existing target.
package patch
