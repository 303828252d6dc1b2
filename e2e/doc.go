// Package e2e tests the kubecarry command as users run it.
//
// The scripts in testdata/script build a tiny, made-up Kubernetes from a module proxy on disk.
// Those in testdata/slow, behind the build tag "slow", use a real build and real tools.
package e2e
