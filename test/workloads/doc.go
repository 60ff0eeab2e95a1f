// Package workloads tests the product beside the real kube-controller-manager and kube-scheduler.
package workloads
