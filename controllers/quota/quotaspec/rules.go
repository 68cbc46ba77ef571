package quotaspec

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	celtypes "github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// costLimit bounds one expression on one pod, in CEL's cost units: a few milliseconds.
const costLimit = 10_000

// ruleEnv has Kubernetes' CEL libraries as of a fixed version, so that a rule means the same to
// replicas of different releases.
var ruleEnv = sync.OnceValues(func() (*cel.Env, error) {
	envs, err := environment.MustBaseEnvSet(version.MajorMinor(1, 34)).Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions:        []cel.EnvOption{cel.Variable("pod", podType.CelType())},
		DeclTypes:         []*apiservercel.DeclType{podType},
	})
	if err != nil {
		return nil, err
	}
	return envs.Env(environment.NewExpressions)
})

type rule struct {
	name  string
	match cel.Program
	cost  map[corev1.ResourceName]cel.Program
}

func (q *Quota) compileRules() error {
	var errs []error
	for _, spec := range q.Spec.Rules {
		r, err := q.compileRule(spec)
		if err != nil {
			errs = append(errs, fmt.Errorf("rule %q: %w", spec.Name, err))
			continue
		}
		q.rules = append(q.rules, r)
	}
	return errors.Join(errs...)
}

func (q *Quota) compileRule(spec v1alpha1.UsageRule) (r rule, err error) {
	r = rule{name: spec.Name, cost: map[corev1.ResourceName]cel.Program{}}
	if r.match, err = compile(spec.Match, "a bool", cel.BoolType); err != nil {
		return r, fmt.Errorf("match: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Cost)) {
		limited := slices.ContainsFunc(resources.Names(q.PodHard), func(name corev1.ResourceName) bool {
			_, plain := SplitFlavor(name)
			return plain == key
		})
		if !limited {
			return r, fmt.Errorf("cost[%s]: spec.hard has no such limit on pods", key)
		}
		r.cost[key], err = compile(spec.Cost[key], "a quantity, a string or an int", apiservercel.QuantityType, cel.StringType, cel.IntType)
		if err != nil {
			return r, fmt.Errorf("cost[%s]: %w", key, err)
		}
	}
	return r, nil
}

func compile(source v1alpha1.Expression, want string, types ...*cel.Type) (cel.Program, error) {
	env, err := ruleEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(string(source))
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	if got := ast.OutputType(); !got.IsExactType(cel.DynType) && !slices.ContainsFunc(types, got.IsExactType) {
		return nil, fmt.Errorf("the expression gives %s, not %s", got, want)
	}
	return env.Program(ast, cel.CostLimit(costLimit), cel.CustomDecorator(boundedQuantities))
}

// applyRules returns the amounts that the first matching rule sets.
func (q *Quota) applyRules(pod *corev1.Pod) (resources.List, error) {
	if len(q.rules) == 0 {
		return nil, nil
	}
	variables := map[string]any{"pod": podValue(pod)}
	for _, r := range q.rules {
		amounts, err := r.apply(variables)
		if err != nil {
			return nil, fmt.Errorf("rule %q failed: %w", r.name, err)
		}
		if amounts != nil {
			return amounts, nil
		}
	}
	return nil, nil
}

// apply returns nil if the rule does not match.
func (r rule) apply(variables map[string]any) (resources.List, error) {
	result, _, err := r.match.Eval(variables)
	if err != nil {
		return nil, fmt.Errorf("match: %w", err)
	}
	if matches, ok := result.Value().(bool); !ok {
		return nil, fmt.Errorf("match gave %s, not a bool", result.Type().TypeName())
	} else if !matches {
		return nil, nil
	}

	amounts := make(resources.List, len(r.cost))
	for _, key := range slices.Sorted(maps.Keys(r.cost)) {
		if result, _, err = r.cost[key].Eval(variables); err == nil {
			amounts[key], err = toAmount(result.Value())
		}
		if err != nil {
			return nil, fmt.Errorf("cost[%s]: %w", key, err)
		}
	}
	return amounts, nil
}

func toAmount(value any) (amount resource.Quantity, err error) {
	switch value := value.(type) {
	case int64:
		amount = *resource.NewQuantity(value, resource.DecimalSI)
	case *resource.Quantity:
		amount = *value
	case string:
		if amount, err = parseAmount(value); err != nil {
			return amount, err
		}
	default:
		return amount, fmt.Errorf("%T is not an amount", value)
	}
	if size := amount.AsApproximateFloat64(); !(size >= 0 && size < 1e19) {
		return amount, fmt.Errorf("the amount %g is negative or too large", size)
	}
	return amount, nil
}

// amountPattern bounds digits and exponent, since parsing "1e-999999999" would take hours.
var amountPattern = regexp.MustCompile(`^[+-]?[0-9.]{1,32}([eE][+-]?[0-9]{1,2}|[a-zA-Z]{0,2})$`)

func parseAmount(text string) (resource.Quantity, error) {
	if amountPattern.MatchString(text) {
		if amount, err := resource.ParseQuantity(text); err == nil {
			return amount, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity", text)
}

// boundedQuantities puts parseAmount behind the library's two functions that parse tenants' text.
func boundedQuantities(step interpreter.Interpretable) (interpreter.Interpretable, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || call.Function() != "quantity" && call.Function() != "isQuantity" {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, _ := args[0].Value().(string)
		amount, err := parseAmount(text)
		switch {
		case call.Function() == "isQuantity":
			return celtypes.Bool(err == nil)
		case err != nil:
			return celtypes.WrapErr(err)
		}
		return apiservercel.Quantity{Quantity: &amount}
	}), nil
}
