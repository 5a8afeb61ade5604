package release

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// writeSBOM lists the modules that the linker put into the binary, which are
// far fewer than go.mod's, and the standard library.
func (r Release) writeSBOM(p Platform, binary, out string) error {
	data, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	info, err := buildinfo.Read(bytes.NewReader(data))
	if err != nil {
		return err
	}
	program := module(info.Main.Path, "v"+r.Version)
	program.Type = cdx.ComponentTypeApplication
	program.Licenses = &cdx.Licenses{{License: &cdx.License{ID: "Apache-2.0"}}}
	program.Hashes = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(data))}}

	toolchain, _, _ := strings.Cut(info.GoVersion, " ") // experiments follow
	libraries := []cdx.Component{module("stdlib", strings.TrimPrefix(toolchain, "go"))}
	for _, dep := range info.Deps {
		library := module(dep.Path, dep.Version)
		// This sums a list of files' sums, so it is no hash in CycloneDX's sense.
		library.Properties = &[]cdx.Property{{Name: "go.sum", Value: dep.Sum}}
		libraries = append(libraries, library)
	}
	var refs []string
	for _, library := range libraries {
		refs = append(refs, library.BOMRef)
	}

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Timestamp: r.Date.UTC().Format(time.RFC3339), Component: &program}
	bom.Components = &libraries
	bom.Dependencies = &[]cdx.Dependency{{Ref: program.BOMRef, Dependencies: &refs}}
	var text bytes.Buffer
	if err := cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, r.stem(p)+".cdx.json"), text.Bytes(), 0o644)
}

func module(path, version string) cdx.Component {
	purl := "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cdx.Component{Type: cdx.ComponentTypeLibrary, BOMRef: purl, PackageURL: purl, Name: path, Version: version}
}
