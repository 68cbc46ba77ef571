package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// metric is a definition in the source. A registry would not do: it tells nothing of a metric's
// type, and many are registered only by a running replica.
type metric struct {
	name, kind, help string
	labels           []string
}

var (
	metricName  = regexp.MustCompile(`^shardfleet_\w*$`)
	optionKinds = map[string]string{"CounterOpts": "counter", "GaugeOpts": "gauge", "HistogramOpts": "histogram", "SummaryOpts": "summary"}
	notProduct  = []string{"e2e", "tools"}
)

// findMetrics returns the product's metrics by name. It fails on anything that looks like one and
// that it cannot read.
func findMetrics(repository fs.FS) ([]metric, error) {
	packages, err := parsePackages(repository)
	if err != nil {
		return nil, err
	}
	var all []metric
	var errs []error
	for _, p := range packages {
		all = append(all, p.metrics()...)
	}
	for _, p := range packages {
		p.refuseOthers(all)
		errs = append(errs, p.errs...)
	}
	slices.SortFunc(all, func(a, b metric) int { return cmp.Compare(a.name, b.name) })
	return all, errors.Join(errs...)
}

type sourcePackage struct {
	positions *token.FileSet
	files     []*ast.File
	// globals has the initial value of each constant and variable.
	globals map[string]ast.Expr
	errs    []error
}

func parsePackages(repository fs.FS) (map[string]*sourcePackage, error) {
	packages, positions := map[string]*sourcePackage{}, token.NewFileSet()
	return packages, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(notProduct, name) || entry.Name() == "testdata" || name != "." && entry.Name()[0] == '.'):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		dir := path.Dir(name)
		if packages[dir] == nil {
			packages[dir] = &sourcePackage{positions: positions, globals: map[string]ast.Expr{}}
		}
		packages[dir].add(file)
		return nil
	})
}

func (p *sourcePackage) add(file *ast.File) {
	p.files = append(p.files, file)
	ast.Inspect(file, func(node ast.Node) bool {
		if spec, ok := node.(*ast.ValueSpec); ok {
			for i, value := range spec.Values {
				p.globals[spec.Names[i].Name] = value
			}
		}
		_, inFunction := node.(*ast.BlockStmt)
		return !inFunction
	})
}

func (p *sourcePackage) each(visit func(ast.Node)) {
	for _, file := range p.files {
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

func (p *sourcePackage) metrics() (all []metric) {
	p.each(func(node ast.Node) {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) == 0 {
			return
		}
		if fromPrometheus(call.Fun) == "NewDesc" {
			all = append(all, p.fromDesc(call.Args))
		} else if options, ok := call.Args[0].(*ast.CompositeLit); ok && optionKinds[fromPrometheus(options.Type)] != "" {
			all = append(all, p.fromOptions(options, call))
		}
	})
	return all
}

// fromDesc infers the type from the name, since a collector chooses it only when it is scraped.
func (p *sourcePackage) fromDesc(args []ast.Expr) metric {
	m := metric{name: p.text(args[0]), kind: "gauge", help: p.text(args[1]), labels: append(p.names(args[2]), p.names(args[3])...)}
	if strings.HasSuffix(m.name, "_total") {
		m.kind = "counter"
	}
	return m
}

func (p *sourcePackage) fromOptions(options *ast.CompositeLit, call *ast.CallExpr) metric {
	m := metric{kind: optionKinds[fromPrometheus(options.Type)]}
	for _, element := range options.Elts {
		pair, ok := element.(*ast.KeyValueExpr)
		if !ok {
			continue
		}
		switch fmt.Sprint(pair.Key) {
		case "Name":
			m.name = p.text(pair.Value)
		case "Help":
			m.help = p.text(pair.Value)
		case "ConstLabels":
			m.labels = p.names(pair.Value)
		}
	}
	if constructor, ok := call.Fun.(*ast.SelectorExpr); ok && strings.HasSuffix(constructor.Sel.Name, "Vec") {
		m.labels = append(m.labels, p.names(call.Args[1])...)
	}
	if !metricName.MatchString(m.name) || m.help == "" {
		p.fail(options, "a metric needs Help, and a whole Name that starts with shardfleet_")
	}
	return m
}

// refuseOthers reports the names of metrics that are not among known.
func (p *sourcePackage) refuseOthers(known []metric) {
	p.each(func(node ast.Node) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			if name := p.text(literal); metricName.MatchString(name) && !slices.ContainsFunc(known, func(m metric) bool { return m.name == name }) {
				p.fail(node, name+" is not defined by prometheus.NewDesc, or by options that are written out in a constructor's call")
			}
		}
	})
}

func (p *sourcePackage) text(expr ast.Expr) string {
	switch expr := p.resolve(expr).(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(expr.Value) // The parser has accepted it.
		return text
	case *ast.BinaryExpr:
		return p.text(expr.X) + p.text(expr.Y)
	}
	p.fail(expr, "a metric's name, help and labels must be literals, or constants of its package")
	return ""
}

// names returns the items of a slice, or the keys of a map.
func (p *sourcePackage) names(expr ast.Expr) (names []string) {
	list, ok := p.resolve(expr).(*ast.CompositeLit)
	if !ok {
		if fmt.Sprint(expr) != "nil" {
			p.fail(expr, "a metric's labels must be a literal, or a variable of its package")
		}
		return nil
	}
	for _, element := range list.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Key
		}
		names = append(names, p.text(element))
	}
	return names
}

func (p *sourcePackage) resolve(expr ast.Expr) ast.Expr {
	if name, ok := expr.(*ast.Ident); ok && p.globals[name.Name] != nil {
		return p.resolve(p.globals[name.Name])
	}
	return expr
}

func (p *sourcePackage) fail(node ast.Node, problem string) {
	p.errs = append(p.errs, fmt.Errorf("%s: %s", p.positions.Position(node.Pos()), problem))
}

// fromPrometheus returns X for the expression prometheus.X, and otherwise nothing.
func fromPrometheus(expr ast.Expr) string {
	if selector, ok := expr.(*ast.SelectorExpr); ok && fmt.Sprint(selector.X) == "prometheus" {
		return selector.Sel.Name
	}
	return ""
}
