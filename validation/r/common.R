d <- read.csv("stored/samples.csv")

spline <- function(x) {
  knots <- quantile(x, c(0.05, 0.35, 0.65, 0.95))
  splines::ns(x, knots = knots[2:3], Boundary.knots = knots[c(1, 4)])
}
age_term <- c(spline = "spline(age)", linear = "age", none = "1")

over_grid <- function(grid, compute) {
  rows <- lapply(seq_len(nrow(grid)), function(i) data.frame(grid[i, , drop = FALSE], compute(grid[i, , drop = FALSE]), row.names = NULL))
  do.call(rbind, rows)
}
options_grid <- function(...) expand.grid(..., stringsAsFactors = FALSE)
store <- function(frame, name) write.csv(frame, file.path("stored", paste0(name, ".csv")), row.names = FALSE)
