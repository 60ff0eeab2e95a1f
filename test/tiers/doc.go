// Package tiers checks that make test-fast reaches every package of the product.
package tiers
