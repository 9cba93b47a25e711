package domain_test

import (
	"slices"
	"testing"

	"tarn/domain"
)

func TestAPutThatLosesARaceLeavesTheViewAsItWas(t *testing.T) {
	first := domain.PutView{ViewSpec: domain.ViewSpec{Name: "v", Source: "orders"}}
	before := first.Apply(nil, domain.Stamp{Job: "1"}).(*domain.View)
	if gone := first.Rejected("").Apply(before, domain.Stamp{}); gone != nil {
		t.Errorf("a new view stayed: %+v", gone)
	}

	second := domain.PutView{ViewSpec: domain.ViewSpec{Name: "v", Source: "doomed"}, Previous: &domain.ViewVersion{ViewSpec: before.ViewSpec, Incarnation: "1"}}
	changed := second.Apply(before, domain.Stamp{Job: "2"}).(*domain.View)
	after := second.Rejected("").Apply(changed, domain.Stamp{}).(*domain.View)
	if after.ViewSpec != before.ViewSpec || after.Placeholder() != before.Placeholder() || !slices.Equal(after.Retired, []string{changed.Placeholder()}) {
		t.Errorf("got %+v", after)
	}
	if !slices.Equal(changed.Retired, []string{before.Placeholder()}) {
		t.Errorf("an earlier state was changed: %+v", changed)
	}
}
