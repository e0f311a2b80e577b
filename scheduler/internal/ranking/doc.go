// Package ranking finds, for a class of pods, the node with kube-scheduler's highest total score.
//
// One ordered list cannot do that. Several scores are scaled by the extremes
// among the feasible nodes, and one placement shifts the spread score of a whole
// zone. So the nodes are put in groups that agree on every input to those scores
// and to the filters that count pods in a domain. Within a group only the scores
// of the node's own resources and images differ.
//
// A new ranking makes its groups by splitting sets of nodes, and scores only the
// exceptions, such as the nodes that hold the class's pods. The others lie in
// pools, whose best node the cluster's fullness index finds. Once those searches
// have cost as much as scoring a pool would, it is scored and kept in order.
//
// A later decision reads the cluster's log from where the ranking left off, and
// moves the nodes that changed. Then it judges one node of each group, scales
// the scores, and compares the groups' first nodes.
//
// Where GPUs are packed, what a pod prefers and the span of its workload give some
// groups precedence. Among their nodes, packing is the high bits of a node's own
// score, and kube-scheduler's total breaks its ties.
package ranking
