// Package conformance tests `kubecarry conformance` on real clusters. Its tests are slow ones.
package conformance
