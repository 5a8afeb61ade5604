package main

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	markdown "github.com/yuin/goldmark/text"
)

const checkout = "../.."

// manualPage is what the tests of the manual need of one Markdown file.
type manualPage struct {
	// name is the path from the checkout's root.
	name    string
	anchors []string
	links   []manualLink
	// spans are the code spans of prose and tables.
	spans  []string
	blocks []manualBlock
}

type manualLink struct {
	target  string
	inTable bool
}

type manualBlock struct{ language, text string }

// readManual returns the README first, and then every other page.
func readManual(t *testing.T) []manualPage {
	t.Helper()
	docs, err := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	if err != nil || len(docs) == 0 {
		t.Fatalf("no pages in docs/: %v", err)
	}
	pages := []manualPage{readManualPage(t, "README.md"), readManualPage(t, "examples/README.md")}
	for _, path := range docs {
		pages = append(pages, readManualPage(t, "docs/"+filepath.Base(path)))
	}
	return pages
}

func readManualPage(t *testing.T, name string) manualPage {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(checkout, name))
	if err != nil {
		t.Fatal(err)
	}
	page := manualPage{name: name}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(markdown.NewReader(source))
	err = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			page.addAnchor(wordsOfNode(n, source))
		case *ast.Link:
			page.links = append(page.links, manualLink{string(n.Destination), n.Parent().Kind() == tables.KindTableCell})
		case *ast.Image:
			page.links = append(page.links, manualLink{target: string(n.Destination)})
		case *ast.CodeSpan:
			page.spans = append(page.spans, wordsOfNode(n, source))
		case *ast.FencedCodeBlock:
			page.blocks = append(page.blocks, manualBlock{string(n.Language(source)), string(n.Lines().Value(source))})
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func wordsOfNode(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	var words string
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOfNode(child, source)
	}
	return words
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor names a heading as GitHub does.
func (p *manualPage) addAnchor(heading string) {
	first := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", first, n)
	}
	p.anchors = append(p.anchors, anchor)
}

func TestManualLinksResolve(t *testing.T) {
	pages := readManual(t)
	anchors := map[string][]string{}
	for _, page := range pages {
		anchors[page.name] = page.anchors
	}
	for _, page := range pages {
		for _, link := range page.links {
			address, err := url.Parse(link.target)
			if err != nil {
				t.Errorf("%s: %v", page.name, err)
				continue
			}
			if address.IsAbs() {
				continue
			}
			file := page.name
			if address.Path != "" {
				file = filepath.ToSlash(filepath.Join(filepath.Dir(page.name), address.Path))
			}
			if _, err := os.Stat(filepath.Join(checkout, file)); err != nil || !filepath.IsLocal(file) {
				t.Errorf("%s links to %s, which is not in the checkout", page.name, link.target)
			} else if address.Fragment != "" && !slices.Contains(anchors[file], address.Fragment) {
				t.Errorf("%s links to %s, but that page's anchors are %v", page.name, link.target, anchors[file])
			}
		}
	}
}

func TestManualIsListedInTheReadme(t *testing.T) {
	pages := readManual(t)
	for _, page := range pages {
		if strings.HasPrefix(page.name, "docs/") && !slices.Contains(pages[0].links, manualLink{page.name, true}) {
			t.Errorf("the README's table lacks %s", page.name)
		}
	}
}

var testName = regexp.MustCompile(`^(Test|Fuzz)[A-Z]\w*$`)

// Pages back a promise by naming the test that holds it.
func TestManualCitesOnlyTestsThatExist(t *testing.T) {
	var tests strings.Builder
	err := filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != checkout && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := os.ReadFile(path)
		tests.Write(source)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range readManual(t) {
		for _, span := range page.spans {
			if testName.MatchString(span) && !strings.Contains(tests.String(), "\nfunc "+span+"(") {
				t.Errorf("%s cites %s, which does not exist", page.name, span)
			}
		}
	}
}
