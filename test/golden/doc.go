// Package golden holds what earlier versions wrote, which every later version must read. The files
// under testdata come from a run of the sandbox and never change: a new format gets a new folder.
// The signing key among them has signed nothing else.
package golden
