package native

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

const maxWait = time.Minute

var jobStates = []domain.JobState{
	domain.JobQueued, domain.JobRunning, domain.JobRetrying, domain.JobSucceeded, domain.JobFailed, domain.JobSuperseded,
}

// JobRoutes shows jobs.
func JobRoutes(clusters *kafka.Clusters) []api.Route {
	return []api.Route{{
		Method: http.MethodGet, Path: "/tarn/v1/jobs", Handle: func(r *api.Request) error { return listJobs(r, clusters) },
		Summary: "List jobs, newest first",
		Query:   []string{"state", "kind", "cluster", "name", "page_size", "page_token"}, Reply: Page[api.JobReply]{},
	}, {
		Method: http.MethodGet, Path: "/tarn/v1/jobs/:id", Handle: getJob, Summary: "Get a job, or wait for it to end",
		Query: []string{"wait"}, Reply: api.JobReply{},
	}}
}

func listJobs(r *api.Request, clusters *kafka.Clusters) error {
	cluster, err := chosenCluster(r, clusters)
	if err != nil {
		return err
	}
	kinds, err := chosenKinds(r)
	if err != nil {
		return err
	}
	size, err := PageSize(r)
	if err != nil {
		return err
	}
	from, err := r.QueryInt("page_token", math.MaxInt, 1, math.MaxInt)
	if err != nil {
		return api.BadParameter("page_token", "page_token must come from an earlier page")
	}
	state := domain.JobState(r.Query("state"))
	if state != "" && !slices.Contains(jobStates, state) {
		return api.BadParameter("state", "state must be one of %v", jobStates)
	}
	filter := eventFilter{kinds: kinds, cluster: cluster, resource: r.Query("name")}
	page := Page[api.JobReply]{Data: []api.JobReply{}}
	for job := range r.State.Jobs(uint64(from)) {
		if state != "" && state != job.State || !filter.passesResource(job.Target) || r.Key.Check(job.Scope) != nil {
			continue
		}
		if len(page.Data) == size {
			page.NextPageToken = strconv.FormatUint(job.Sequence, 10)
			break
		}
		page.Data = append(page.Data, api.RenderJob(job))
	}
	return r.JSON(http.StatusOK, page)
}

func getJob(r *api.Request) error {
	job := r.State.Job(r.Param("id"))
	if job == nil || r.Key.Check(job.Scope) != nil {
		return api.Errorf(http.StatusNotFound, "job %q not found", r.Param("id"))
	}
	if text := r.Query("wait"); text != "" {
		wait, err := time.ParseDuration(text)
		if err != nil || wait < 0 {
			return api.BadParameter("wait", "wait must be a duration with its unit, such as 10s")
		}
		job = r.Await(job, min(wait, maxWait))
	}
	return r.JSON(http.StatusOK, api.RenderJob(job))
}
