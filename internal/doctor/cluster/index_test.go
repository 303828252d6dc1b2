package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestIndexSelectsWhatAScanDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letter := func() string { return string(rune('a' + random.IntN(4))) }
	pods := make([]*Pod, 40)
	for i := range pods {
		pods[i] = &Pod{Meta: Meta{Labels: labels.Set{letter(): letter(), letter(): letter()}}}
	}
	index := NewIndex(pods)
	for range 500 {
		var spec metav1.LabelSelector
		for range random.IntN(3) {
			spec.MatchExpressions = append(spec.MatchExpressions, []metav1.LabelSelectorRequirement{
				{Key: letter(), Operator: metav1.LabelSelectorOpIn, Values: []string{letter(), letter()}},
				{Key: letter(), Operator: metav1.LabelSelectorOpNotIn, Values: []string{letter()}},
				{Key: letter(), Operator: metav1.LabelSelectorOpExists},
				{Key: letter(), Operator: metav1.LabelSelectorOpDoesNotExist},
			}[random.IntN(4)])
		}
		selector, err := metav1.LabelSelectorAsSelector(&spec)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.Collect(index.Select(selector))
		want := slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return !selector.Matches(p.Labels) })
		if len(got) != len(want) || slices.ContainsFunc(want, func(p *Pod) bool { return !slices.Contains(got, p) }) {
			t.Fatalf("%s: got %d pods, want %d", selector, len(got), len(want))
		}
	}
}
