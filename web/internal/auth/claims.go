package auth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tokenwatch/internal/text"
)

// claims are those of an ID token, whose shapes differ between providers.
type claims map[string]json.RawMessage

// admit gives a person the role of their groups.
func (c OIDCConfig) admit(all claims) (Person, error) {
	p := Person{Name: all.name()}
	groups := all.list(c.GroupsClaim)
	in := func(allowed []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(allowed, group) })
	}
	p.MayRepair = in(c.Repairers)
	switch {
	case p.MayRepair || in(c.Viewers):
		return p, nil
	case len(groups) == 0:
		return Person{}, Refusal(fmt.Sprintf("the provider named no group for %s in the claim %q; "+
			"whoever runs tokenwatch may need to set --oidc-groups-claim or --oidc-scope, or have the provider put the groups in the ID token", p.Name, c.GroupsClaim))
	}
	return Person{}, Refusal(fmt.Sprintf("the account %s is in no group that may use tokenwatch; its groups are %.500s", p.Name, strings.Join(groups, ", ")))
}

// name passes over an address that the provider calls unverified, as it may be someone else's.
func (c claims) name() string {
	first := func(claim string) string { return cmp.Or(c.list(claim)...) }
	email := first("email")
	if strings.Trim(string(c["email_verified"]), `"`) == "false" {
		email = ""
	}
	return text.Printable(fmt.Sprintf("%.200s", cmp.Or(email, first("preferred_username"), first("sub"), "unnamed")))
}

// list reads a claim that is a string or a list of them. A name with dots is first taken whole.
func (c claims) list(name string) []string {
	if raw, ok := c[name]; ok {
		var many []string
		if json.Unmarshal(raw, &many) == nil {
			return many
		}
		var one string
		if json.Unmarshal(raw, &one) == nil {
			return []string{one}
		}
		return nil
	}
	var inner claims
	if outer, rest, nested := strings.Cut(name, "."); nested && json.Unmarshal(c[outer], &inner) == nil {
		return inner.list(rest)
	}
	return nil
}
