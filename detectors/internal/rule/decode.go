package rule

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"
)

// maxExpanded bounds what a file's aliases may expand to, in bytes.
const maxExpanded = 4 * maxFileSize

// decoder fills the schema's structs from a YAML tree. The library's own decoder
// takes twice as long, which every run would pay, and words errors in Go's types.
type decoder struct {
	anchors map[string]ast.Node
	budget  int
	// aliases are those being followed, outermost first.
	aliases []*ast.AliasNode
	// lines has the line of each path, such as rules[2].examples.match[0].
	lines map[string]int
}

// decode returns a rule file's contents, and the line of each path in it.
func decode(data []byte) (file, map[string]int, *fault) {
	var f file
	root, bad := parseDocument(data)
	if root == nil {
		return f, nil, bad
	}
	d := decoder{anchors: map[string]ast.Node{}, budget: maxExpanded, lines: make(map[string]int, len(data)/32)}
	bad = d.value(root, "", reflect.ValueOf(&f).Elem())
	return f, d.lines, bad
}

func (d *decoder) value(node ast.Node, path string, into reflect.Value) *fault {
	if d.budget -= 16; d.budget < 0 {
		if len(d.aliases) > 0 {
			node = d.aliases[0]
		}
		return faultAt(node, "aliases expand this file to more than %d MiB", maxExpanded>>20)
	}
	switch n := node.(type) {
	case nil, *ast.NullNode:
		return nil
	case *ast.TagNode:
		return faultAt(n, "%s is read as a YAML tag; put the text in quotes", n.Start.Value)
	case *ast.AnchorNode:
		bad := d.value(n.Value, path, into)
		d.anchors[n.Name.GetToken().Value] = n.Value
		return bad
	case *ast.AliasNode:
		return d.alias(n, path, into)
	}
	switch into.Kind() {
	case reflect.Struct:
		return d.mapping(node, path, into)
	case reflect.Slice:
		return d.sequence(node, path, into)
	}
	return d.scalar(node, path, into)
}

func (d *decoder) alias(n *ast.AliasNode, path string, into reflect.Value) *fault {
	name := n.Value.GetToken().Value
	target, known := d.anchors[name]
	if !known || slices.Contains(d.aliases, n) {
		return faultAt(n, "*%s is read as an alias, and no anchor &%s ends above it", name, name)
	}
	if len(d.aliases) >= maxNesting {
		return faultAt(d.aliases[0], "aliases are nested more than %d deep", maxNesting)
	}
	d.aliases = append(d.aliases, n)
	defer func() { d.aliases = d.aliases[:len(d.aliases)-1] }()
	return d.value(target, path, into)
}

func (d *decoder) mapping(node ast.Node, path string, into reflect.Value) *fault {
	m, ok := node.(*ast.MappingNode)
	if !ok {
		return faultAt(node, "%s must be a mapping with keys from %v", keyOf(path), keysOf(into.Type()))
	}
	// A mapping's own keys win over those that << brings in, wherever that stands.
	for _, pair := range m.Values {
		if pair.Key.IsMergeKey() {
			if bad := d.value(pair.Value, path, into); bad != nil {
				return bad
			}
		}
	}
	keys := keysOf(into.Type())
	for _, pair := range m.Values {
		if pair.Key.IsMergeKey() {
			continue
		}
		key := pair.Key.GetToken().Value
		field := slices.Index(keys, key)
		if field < 0 {
			return faultAt(pair.Key, "unknown key %q; the keys here are %v", key, keys)
		}
		if path != "" {
			key = path + "." + key
		}
		d.lines[key] = lineOf(pair.Key)
		into.Field(field).SetZero()
		if bad := d.value(pair.Value, key, into.Field(field)); bad != nil {
			return bad
		}
	}
	return nil
}

func (d *decoder) sequence(node ast.Node, path string, into reflect.Value) *fault {
	list, ok := node.(*ast.SequenceNode)
	if !ok {
		return faultAt(node, "%s must be a list, such as [one, two]", keyOf(path))
	}
	into.Set(reflect.MakeSlice(into.Type(), len(list.Values), len(list.Values)))
	for i, item := range list.Values {
		if item == nil || item.Type() == ast.NullType {
			return faultAt(cmp.Or(item, node), "%s has an empty item", keyOf(path))
		}
		at := path + "[" + strconv.Itoa(i) + "]"
		d.lines[at] = lineOf(item)
		if bad := d.value(item, at, into.Index(i)); bad != nil {
			return bad
		}
	}
	return nil
}

func (d *decoder) scalar(node ast.Node, path string, into reflect.Value) *fault {
	var s string
	switch n := node.(type) {
	case *ast.LiteralNode:
		s = n.Value.Value
	case *ast.StringNode:
		s = n.Value
	case ast.ScalarNode:
		s = n.GetToken().Value
	default:
		return faultAt(node, "%s must be one value; text that has \": \" or begins with { or [ needs quotes", keyOf(path))
	}
	d.budget -= len(s)
	if want, err := set(into, s); err != nil {
		return faultAt(node, "%s must be %s, not %q", keyOf(path), want, s)
	}
	return nil
}

// set parses s into a field, and says what the field takes.
func set(into reflect.Value, s string) (want string, err error) {
	switch {
	case into.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(s)
		into.SetInt(int64(d))
		return "a duration such as 30s, 15m or 24h", err
	case into.CanInt():
		n, err := strconv.Atoi(s)
		into.SetInt(int64(n))
		return "a whole number", err
	case into.CanFloat():
		n, err := strconv.ParseFloat(s, 64)
		into.SetFloat(n)
		return "a number", err
	case into.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(s)
		into.SetBool(b)
		return "true or false", err
	}
	into.SetString(s)
	return "text", nil
}

// keyOf returns the last key in path.
func keyOf(path string) string {
	if path == "" {
		return "a rule file"
	}
	return path[strings.LastIndexByte(path, '.')+1:]
}

// keysOf returns a struct's YAML keys, in the order of its fields.
func keysOf(t reflect.Type) []string {
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i] = t.Field(i).Tag.Get("yaml")
	}
	return keys
}
