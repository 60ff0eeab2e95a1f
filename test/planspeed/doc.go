// Package planspeed holds the benchmark of `countersign plan` on a repository of a company's size.
package planspeed
