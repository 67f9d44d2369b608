limma_tests <- on_matrix(function(betas, samples) {
  fit <- limma::eBayes(limma::lmFit(betas, model.matrix(~ age + sex, samples)))
  p.adjust(fit$p.value[, 2], "BH")
  fit$t[1:1000, 2]
})

purity_sites <- on_matrix(function(betas, samples) {
  tumour <- samples$ill == 1
  varying <- which(matrixStats::rowVars(betas, cols = which(tumour)) >= 0.005)
  ranks <- matrixStats::rowRanks(betas, rows = varying, ties.method = "average")
  z <- (drop(ranks %*% tumour) - sum(tumour) * (ncol(betas) + 1) / 2) / matrixStats::rowSds(ranks)
  sort(varying[order(-abs(z))[1:20]]) - 1
})

outliers <- on_matrix(function(betas, samples) {
  with(eigen(crossprod(betas - rowMeans(betas)), symmetric = TRUE), abs(vectors[, 1]) * sqrt(values[1]))
})

with_clock <- function(job) function(folder) {
  weights <- read_matrix(file.path(folder, "clock.csv"))[, 1]
  on_matrix(function(betas, samples) job(betas, samples, weights))(folder)
}
predictions <- function(betas, samples, weights) weights %*% betas[names(weights), ]
shifts <- function(betas, samples, weights) {
  ages <- spline(samples$age)
  parts <- t(weights * betas[names(weights), ])
  each(seq_along(weights), function(site) sqrt(sandwich::vcovHC(lm(parts[, site] ~ samples$ill + ages), "HC2")[2, 2]))
}
linear_clock <- with_clock(predictions)
site_shifts <- with_clock(shifts)
contributions <- with_clock(function(betas, samples, weights) {
  parts <- weights * betas[names(weights), ]
  (parts - rowMeans(parts))[, 1]
})
age_signal <- with_clock(function(betas, samples, weights) {
  ages <- spline(samples$age)
  ill <- samples$ill
  values <- t(betas[names(weights), ])
  lapply(0:1, function(level) cor(values[ill == level, ], samples$age[ill == level]))
  each(seq_along(weights), function(site) {
    sandwich::vcovHC(lm(values[, site] ~ ill + ages), "HC2")
    sqrt(sandwich::vcovHC(lm(values[, site] ~ I(ill * samples$age) + ill + ages), "HC2")[2, 2])
  })
})
