package gateway_test

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"tarn/domain"
	"tarn/internal/gateway"
)

func TestAGroupResumesAfterTheGatewayRestarts(t *testing.T) {
	t.Parallel()
	for protocol, option := range map[string]kgo.Opt{
		"classic":     kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"old classic": kgo.MaxVersions(kversion.V1_0_0()),
		"consumer":    kgo.ServerSideBalancer(),
	} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			f.putView("team", "even", `SELECT * FROM orders WHERE n % 2 = 0`)
			for round := range 2 {
				sent := orders(round*30, round*30+30)
				f.send(f.direct, sent...)
				consumer := f.client("team", kgo.ConsumeTopics("even"), kgo.ConsumerGroup("g"), option)
				f.expect(consumer, everyNth(sent, 2)...)
				if err := consumer.CommitUncommittedOffsets(t.Context()); err != nil {
					t.Fatal(err)
				}
				consumer.Close()
				if used := count(f.metrics, "tarn_gateway_requests_total", "ConsumerGroupHeartbeat") > 0; used != (protocol == "consumer") {
					t.Errorf("used the consumer protocol: %v", used)
				}
				f.stop()
				f.start()
				f.kafka.RehashCoordinators()
			}
		})
	}
}

func TestMembersShareAViewsPartitions(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "all", `SELECT * FROM orders`)
	var owned [2]atomic.Int32
	var members [2]*kgo.Client
	for i := range members {
		track := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
			return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
				owned[i].Add(int32(sign * len(changed["all"])))
			}
		}
		members[i] = f.client("team", kgo.ConsumeTopics("all"), kgo.ConsumerGroup("g"), kgo.OnPartitionsAssigned(track(1)), kgo.OnPartitionsRevoked(track(-1)))
	}
	f.until("both have partitions", func() bool { return owned[0].Load()*owned[1].Load() == 2 })
	sent := orders(0, 30)
	f.send(f.direct, sent...)
	got := append(f.poll(members[0], 10*int(owned[0].Load())), f.poll(members[1], 10*int(owned[1].Load()))...)
	if !slices.Equal(describe(got), describe(sent)) {
		t.Errorf("got %q", describe(got))
	}
	group := must(kadm.NewClient(f.client("team")).DescribeGroups(t.Context(), "g"))["g"]
	if topics := group.AssignedPartitions().Topics(); len(group.Members) != 2 || !slices.Equal(topics, []string{"all"}) {
		t.Errorf("described as %+v", group)
	}
	stored := must(f.admin.DescribeGroups(t.Context(), "_tarn.team.g"))["_tarn.team.g"]
	if topics := stored.JoinTopics(); !slices.Equal(topics, []string{domain.PlaceholderTopic("team", "all")}) {
		t.Errorf("the coordinator sees %v", topics)
	}
}

func joinRequest(topics ...string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: topics}
	for _, topic := range topics {
		subscription.UserData = append(subscription.UserData, topic...)
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic})
	}
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "g", ProtocolType: "consumer", SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "sticky", Metadata: subscription.AppendTo(nil)}},
	}
}

func TestALeaderIsNotShownTopicsBeyondItsLimits(t *testing.T) {
	t.Parallel()
	f := setup(t)
	leader, join := f.login("key"), joinRequest("public")
	join.MemberID = leader.do(join).(*kmsg.JoinGroupResponse).MemberID
	direct := joinRequest("orders", "public")
	direct.MemberID = must(direct.RequestWith(t.Context(), f.direct)).MemberID
	go func() { _, _ = direct.RequestWith(t.Context(), f.direct) }() // it waits for the leader to join again
	var members []kmsg.JoinGroupResponseMember
	f.until("the leader sees both members", func() bool {
		members = leader.do(join).(*kmsg.JoinGroupResponse).Members
		return len(members) == 2
	})
	for _, member := range members {
		var shown kmsg.ConsumerMemberMetadata
		err := shown.ReadFrom(member.ProtocolMetadata)
		if err != nil || !slices.Equal(shown.Topics, []string{"public"}) || bytes.Contains(member.ProtocolMetadata, []byte("orders")) {
			t.Errorf("the leader is shown %q: %v", member.ProtocolMetadata, err)
		}
	}
}

func commitRequest(group, topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}},
	}}
}

func (w *wire) commit(group, topic string, offset int64) error {
	return kerr.ErrorForCode(w.do(commitRequest(group, topic, offset)).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func TestEachVirtualClusterAndViewHasItsOwnOffsets(t *testing.T) {
	t.Parallel()
	f := setup(t)
	users := []string{"team", "rival", "key"}
	for i, user := range users {
		for j, view := range []string{"a", "b"} {
			f.putView(user, view, `SELECT * FROM orders`)
			if err := f.login(user).commit("g", view, int64(10*i+j)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for i, user := range users {
		admin := kadm.NewClient(f.client(user))
		offsets := must(admin.FetchOffsets(t.Context(), "g"))
		if len(offsets) != 2 || offsets["a"][0].At != int64(10*i) || offsets["b"][0].At != int64(10*i+1) {
			t.Errorf("%s has %+v", user, offsets)
		}
		if groups := must(admin.ListGroups(t.Context())).Groups(); !slices.Equal(groups, []string{"g"}) {
			t.Errorf("%s lists %v", user, groups)
		}
	}
	for _, group := range []string{"private", "_tarn.team.g"} {
		if err := f.login("key").commit(group, "a", 1); err != kerr.GroupAuthorizationFailed { //nolint:errorlint // it is not wrapped
			t.Errorf("commit to %s: %v", group, err)
		}
	}
}

func TestACommitBeforeThePlaceholderExistsIsRetriable(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "v", `SELECT * FROM orders`, func(v *gateway.View) { v.Placeholder = domain.PlaceholderTopic("later", "v") })
	if err := f.login("team").commit("g", "v", 1); err != kerr.CoordinatorLoadInProgress { //nolint:errorlint // it is not wrapped
		t.Errorf("got %v", err)
	}
}
