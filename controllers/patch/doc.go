// Package patch reconciles ClusterObjectPatches and ObjectPatches: it applies what is granted, repairs drift, undoes
// and retires. Package decide says which; this one reads for it and writes, and is the only code that changes an existing target.
package patch
