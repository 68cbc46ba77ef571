package route

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Selector is a label selector in canonical form: sorted expressions with sorted values. It is never
// changed. The empty Selector matches everything.
type Selector []metav1.LabelSelectorRequirement

// NewSelector fails if the API server would refuse the selector.
func NewSelector(from *metav1.LabelSelector) (Selector, error) {
	if _, err := metav1.LabelSelectorAsSelector(from); err != nil || from == nil {
		return nil, err
	}
	var s Selector
	for key, value := range from.MatchLabels {
		s = append(s, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	for _, r := range from.MatchExpressions {
		r.Values = sortedSet(r.Values)
		s = append(s, r)
	}
	slices.SortFunc(s, func(a, b metav1.LabelSelectorRequirement) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operator, b.Operator), slices.Compare(a.Values, b.Values))
	})
	return s, nil
}

// union returns a selector for exactly what either matches, if they differ in no more than the
// values of one In expression.
func (s Selector) union(other Selector) (Selector, bool) {
	if len(s) != len(other) {
		return nil, false
	}
	union, widened := slices.Clone(s), false
	for i, r := range other {
		switch {
		case r.Key != s[i].Key || r.Operator != s[i].Operator:
			return nil, false
		case slices.Equal(r.Values, s[i].Values):
		case widened || r.Operator != metav1.LabelSelectorOpIn:
			return nil, false
		default:
			union[i].Values, widened = sortedSet(s[i].Values, r.Values), true
		}
	}
	return union, true
}

// Has reports whether the selector has exactly that term.
func (s Selector) Has(term metav1.LabelSelectorRequirement) bool {
	return slices.ContainsFunc(s, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == term.Key && r.Operator == term.Operator && slices.Equal(r.Values, term.Values)
	})
}

// Beyond returns the terms that base lacks. It reports false unless s has every term of base, in which
// a NotIn may have gained values.
func (s Selector) Beyond(base Selector) (added Selector, narrows bool) {
	for _, term := range base {
		excludesMore := func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == term.Key && r.Operator == metav1.LabelSelectorOpNotIn && term.Operator == r.Operator &&
				sets.New(r.Values...).HasAll(term.Values...)
		}
		if !s.Has(term) && !slices.ContainsFunc(s, excludesMore) {
			return nil, false
		}
	}
	for _, term := range s {
		if !base.Has(term) && !added.Has(term) {
			added = append(added, term)
		}
	}
	return added, true
}

// Matches reports whether the selector takes an object with these labels.
func (s Selector) Matches(set labels.Set) bool {
	return !slices.ContainsFunc(s, func(term metav1.LabelSelectorRequirement) bool { return !matches(term, set) })
}

// Unmatched describes the terms that these labels do not match.
func (s Selector) Unmatched(set labels.Set) string {
	unmatched := slices.DeleteFunc(slices.Clone(s), func(term metav1.LabelSelectorRequirement) bool { return matches(term, set) })
	return metav1.FormatLabelSelector(unmatched.labelSelector())
}

// matches spares each of many namespaces the validation that a labels.Selector begins with.
func matches(term metav1.LabelSelectorRequirement, set labels.Set) bool {
	value, has := set[term.Key]
	if term.Operator == metav1.LabelSelectorOpExists || term.Operator == metav1.LabelSelectorOpDoesNotExist {
		return has == (term.Operator == metav1.LabelSelectorOpExists)
	}
	return (has && slices.Contains(term.Values, value)) == (term.Operator == metav1.LabelSelectorOpIn)
}

func (s Selector) labelSelector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: s}
}

func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
