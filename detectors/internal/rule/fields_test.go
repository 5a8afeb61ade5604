package rule

import "testing"

func TestMember(t *testing.T) {
	for object, want := range map[string]string{
		`{"After":7}`:                        "7",
		`{"Requeue":false,"After":72,"x":1}`: "72",
		`{"After":7.5e3}`:                    "7.5e3",
		`{"After":-7}`:                       "-7",
		`{"After":"7s"}`:                     "7s",
		`{"After": 7}`:                       "7",
		`{"NotAfter":1,"After":7}`:           "7",
		`{"x":{"y":0,"After":1},"After":7}`:  "7",
		`{"x":"\",\"After\":1,","After":7}`:  "7",
		`{"x":"After","y":1}`:                "",
		`{Requeue:false After:7s}`:           "7s",
	} {
		if got := member([]byte(object), "After"); string(got) != want {
			t.Errorf("%s: got %q, want %q", object, got, want)
		}
	}
}
